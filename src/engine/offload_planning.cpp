// How an offload turns commands into steps.
#include "engine/inbox.hpp"
#include "engine/offload.hpp"

namespace farside {

using verb = rdma_operation::verb;

void offload::plan(exchange& whole, std::size_t request_bytes, sequel next, const tails& ends) {
    std::byte* at = whole.buffer.data();
    std::byte* const end = at + request_bytes;
    whole.reply = end;
    store(whole.reply, verdict::done);
    whole.steps_left = 0;
    whole.needs = {};
    whole.commands.clear();
    whole.results.clear();
    whole.ends = {};
    whole.has_order = false;

    bool is_conditional =
        false;  // What follows a call or a guard may be skipped, which only the agent can do.
    for (std::byte* out = whole.reply + sizeof(verdict); at != end;) {
        const auto [what, region, there] = command::read(at);
        std::byte* const source = at + command::size_for(there);
        parsed order{what,
                     region,
                     there,
                     {source, what.source_bytes(there.bytes())},
                     {out, what.fetches() ? there.bytes() : 0}};
        std::byte* const following = source + padded(order.source.size());
        const tails own_ends = following == end ? ends : tails{};
        if (!own_ends.of_request.empty()) {
            order.source = {const_cast<std::byte*>(ends.of_request.data()), ends.of_request.size()};
        }
        if (!own_ends.of_reply.empty()) order.result = ends.of_reply;

        is_conditional |= what.code == opcode::call || what.code == opcode::guard;
        if (is_conditional || !try_plan(whole, order)) {
            whole.commands.emplace_back(at, own_ends.of_request.empty() ? following : source);
            if (own_ends.of_reply.empty() && what.fetches()) whole.results.push_back(order.result);
            whole.ends = own_ends;
            whole.has_order |= what.code >= opcode::signal || what.code == opcode::strong_put;
            if (what.for_part(false).code == opcode::put) agent_puts_until_ = sent_ + 1;
        }
        out += order.result.size();
        at = following;
    }
    if (!whole.commands.empty()) plan_request(&whole, next);
}

bool offload::try_plan(exchange& whole, const parsed& order) {
    const auto found = regions_.find(order.region);
    if (found == regions_.end()) return false;
    const known_region& region = found->second;
    const opcode code = order.what.code;
    if (code == opcode::notify || code == opcode::deliver) return try_plan_immediate(whole, order, region);
    if (code >= opcode::signal || !region.range.holds_all(order.there)) return false;
    if (order.what.is_atomic()) return region.does_atomics && (plan_atomics(whole, order, region), true);

    // Rows travel in compact form, which only the agent can read.
    if (order.there.count > 1 || !(code == opcode::get ? can_.has_read : can_.can_put())) return false;
    if (code != opcode::strong_put) {
        return plan_transfer(whole, order, region, code == opcode::get ? order.result : order.source), true;
    }
    // The agent may have yet to place an earlier part of it.
    return agent_puts_until_ <= taken_ && (plan_strong_put(whole, order, region), true);
}

void offload::plan_transfer(exchange& whole, const parsed& order, const known_region& region,
                            std::span<std::byte> local, std::size_t skipped) {
    const std::uint64_t offset = order.there.start - region.range.start + skipped;
    for (std::size_t done = 0; done < local.size(); done += can_.max_transfer_bytes) {
        add({.work = {.what = order.what.fetches() ? verb::read : verb::write,
                      .key = region.granted.key,
                      .offset = offset + done,
                      .local = local.subspan(done, std::min(can_.max_transfer_bytes, local.size() - done))},
             .part_of = &whole,
             .region = order.region});
    }
}

void offload::plan_strong_put(exchange& whole, const parsed& order, const known_region& region) {
    if (can_.places_in_order) return plan_transfer(whole, order, region, order.source);
    const std::size_t body = order.source.size() - 1;
    plan_transfer(whole, order, region, order.source.first(body));
    const std::uint64_t earlier = planned_.writes;
    plan_flush(false);
    plan_transfer(whole, order, region, order.source.last(1), body);
    unposted_.back().awaits_writes = earlier;
}

// The engine has checked that they fit, and waits for each operation, so they need no order.
void offload::plan_atomics(exchange& whole, const parsed& order, const known_region& region) {
    constexpr std::size_t word = sizeof(std::uint64_t);
    const bool swaps = order.what.code == opcode::compare_swap;
    for (std::size_t done = 0; done < order.there.bytes(); done += word) {
        add({.work = {.what = swaps ? verb::compare_swap : verb::fetch_add,
                      .key = region.granted.key,
                      .offset = order.there.row(done / order.there.block) + done % order.there.block -
                                region.range.start,
                      .local = order.what.fetches() ? order.result.subspan(done, word) : flush_word_,
                      .operand = order.what.writes() ? load<std::uint64_t>(&order.source[done]) : 0,
                      .expected = swaps ? load<std::uint64_t>(&order.source[word]) : 0},
             .part_of = &whole,
             .region = order.region});
    }
}

// It rides on the write just before it, or on an empty one.
bool offload::try_plan_immediate(exchange& whole, const parsed& order, const known_region& region) {
    const std::uint64_t index = order.there.start - region.range.start;
    if (!can_.has_immediates || !can_.can_put() || !region.allowed.allow(opcode::put) ||
        region.granted.token == 0 || !whole.commands.empty()) {
        return false;
    }
    step* last = unposted_.empty() ? nullptr : &unposted_.back();
    const bool can_ride = last != nullptr && last->part_of == &whole && last->work.what == verb::write &&
                          last->work.key == region.granted.key;

    std::uint64_t value = index;
    bool rides = can_ride;
    if (order.what.code == opcode::deliver) {
        if (index != 0 ||
            load<packed_event::header>(order.source.data()).what != packed_event::kind::immediate) {
            return false;
        }
        // The target learns the size of the put from that of the write.
        const auto body = load<packed_event::immediate_body>(&order.source[sizeof(packed_event::header)]);
        rides = can_ride && body.bytes == last->work.local.size();
        if (!rides && body.bytes != 0) return false;
        value = body.value;
    }
    if (value >= wire_immediate::value_limit) return false;

    if (!rides) add({.work = {.key = region.granted.key}, .part_of = &whole, .region = order.region});
    step& carrying = unposted_.back();
    carrying.work.what = verb::write_with_immediate;
    carrying.work.immediate = std::bit_cast<std::uint32_t>(wire_immediate{
        static_cast<std::uint32_t>(value) % wire_immediate::value_limit,
        region.granted.token % (1 << wire_immediate::token_bits), order.what.code == opcode::deliver});
    follow_everything(carrying);
    whole.needs.immediates = ++planned_.immediates;
    return true;
}

// Later work may pass a read on any network.
void offload::follow_everything(step& later) const {
    later.awaits_fetches = true;
    if (!can_.sends_follow_writes && can_.can_put()) later.awaits_writes = planned_.writes;
}

void offload::plan_request(exchange* whole, sequel next) {
    step request{.part_of = whole, .next = next};
    if (whole != nullptr && whole->has_order) follow_everything(request);
    add(request);
}

// Only the agent can tell that an immediate has been handled.
void offload::plan_flush(bool of_immediates) {
    if (of_immediates && promised_.immediates < planned_.immediates) {
        return plan_request(nullptr, sequel::awaits_reply);
    }
    if (can_.completion_is_remote || promised_.writes == planned_.writes) return;
    if (!can_.has_read || !can_.reads_follow_writes) return plan_request(nullptr, sequel::awaits_reply);
    add({.work = {.what = verb::read, .key = flush_key_, .local = flush_word_}});
}

void offload::add(step next) {
    if (next.is_request()) {
        next.proves = {can_.sends_follow_writes ? planned_.writes : 0, planned_.immediates};
    } else if (next.work.what >= verb::read) {
        next.proves.writes = can_.reads_follow_writes ? planned_.writes : 0;
    } else if (++planned_.writes; !can_.completion_is_remote) {
        next.part_of->needs.writes = planned_.writes;
    }
    promised_.advance_to(next.proves);
    if (next.part_of != nullptr) ++next.part_of->steps_left;
    unposted_.push_back(next);
}

}  // namespace farside
