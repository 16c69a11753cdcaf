// How an offload turns commands into steps.
#include "engine/inbox.hpp"
#include "engine/offload.hpp"

namespace farside {

using verb = rdma_operation::verb;

namespace {

// A signal, a call or an announcement is sent at once, and so is the notice that ends an epoch.
opcode last_opcode_in(byte_view commands) {
    while (true) {
        const auto [what, region, there, header_bytes, listed] = command::read(commands.data());
        commands = commands.subspan(header_bytes + padded(what.source_bytes(there.bytes())));
        if (commands.empty()) return what.code;
    }
}

}  // namespace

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

    // What follows a guard may be skipped, which only the agent can do.
    bool is_conditional = false;
    // If a small request has to go to the agent for its order, the data goes along for nothing.
    const opcode last = last_opcode_in({at, end});
    const bool is_announced = last == opcode::notify || last == opcode::deliver;
    const bool is_carried =
        request_bytes <= most_bytes_carried && ends.of_reply.empty() &&
        (last == opcode::signal || last == opcode::call || last == opcode::notice ||
         command::read(at).what.code == opcode::notice || (is_announced && !can_.has_immediates));
    for (std::byte* out = whole.reply + sizeof(verdict); at != end;) {
        const auto [what, region, there, header_bytes, listed] = command::read(at);
        std::byte* const source = at + header_bytes;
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

        is_conditional |= what.code == opcode::guard;
        const known_region* known = is_carried && !what.is_atomic() ? nullptr : keys_.find(region);
        // Only the agent can drop a notification whose data has met detached memory.
        if (known != nullptr && known->asked.is_dynamic && is_announced) known = nullptr;
        if (is_conditional || listed || !try_plan(whole, order, known)) {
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

bool offload::try_plan(exchange& whole, const parsed& order, const known_region* region) {
    const opcode code = order.what.code;
    if (code == opcode::enrol) {
        return plan_question(whole, order, load<key_question>(order.source.data())), true;
    }
    if (region == nullptr) return false;
    if (code == opcode::notify || code == opcode::deliver) return try_plan_immediate(whole, order, *region);
    // Rows travel in compact form, which only the agent can read.
    const bool fits_adapter =
        order.what.is_atomic()
            ? region->asked.does_atomics
            : order.there.count == 1 && (code == opcode::get ? can_.has_read : can_.can_put());
    const keyed_range* place =
        code < opcode::signal && fits_adapter ? find_or_ask(whole, order, *region) : nullptr;
    if (place == nullptr || place->memory.key == memory_key::none || !place->range.holds_all(order.there)) {
        return false;
    }
    if (order.what.is_atomic()) return plan_atomics(whole, order, *place), true;
    const remote_memory there = place->at(order.there.start);
    if (code != opcode::strong_put) {
        has_plain_put_ |= code == opcode::put;
        return plan_transfer(whole, order, there, code == opcode::get ? order.result : order.source), true;
    }
    // The agent may have yet to place an earlier part of it.
    return agent_puts_until_ <= taken_ && (plan_strong_put(whole, order, there), true);
}

// Nothing waits for the answer, which serves later operations.
const offload::keyed_range* offload::find_or_ask(exchange& whole, const parsed& order,
                                                 const known_region& region) {
    const keyed_range* place = region.range_at(order.there.start);
    if (place == nullptr && region.asked.is_dynamic && !std::exchange(is_asking_, true)) {
        plan_question(whole, order, region.asked);
    }
    return place;
}

void offload::plan_question(exchange& whole, const parsed& order, const key_question& question) {
    add({.is = step::kind::question,
         .work = {.local = question.is_first ? order.result : std::span<std::byte>{},
                  .operand = order.there.start},
         .part_of = &whole,
         .region = order.region,
         .question = question});
}

void offload::plan_transfer(exchange& whole, const parsed& order, remote_memory there,
                            std::span<std::byte> local) {
    for (std::size_t done = 0; done < local.size(); done += can_.max_transfer_bytes) {
        add({.work = {.what = order.what.fetches() ? verb::read : verb::write,
                      .there = there.after(done),
                      .local = local.subspan(done, std::min(can_.max_transfer_bytes, local.size() - done))},
             .part_of = &whole,
             .region = order.region});
    }
}

void offload::plan_strong_put(exchange& whole, const parsed& order, remote_memory there) {
    const bool is_one_write = can_.places_in_order && order.source.size() <= can_.max_undivided_bytes;
    // A plain put before it may be its own beginning.
    if (!std::exchange(has_plain_put_, false) && is_one_write) {
        return plan_transfer(whole, order, there, order.source);
    }
    const std::size_t body = is_one_write ? 0 : order.source.size() - 1;
    plan_transfer(whole, order, there, order.source.first(body));
    const std::uint64_t earlier = planned_.writes;
    plan_flush(can_.completion_is_remote);
    plan_transfer(whole, order, there.after(body), order.source.subspan(body));
    unposted_.back().awaits_writes = earlier;
    unposted_.back().awaits_immediates = can_.completion_is_remote ? planned_.immediates : 0;
}

// The engine has checked that they fit, and waits for each operation, so they need no order.
void offload::plan_atomics(exchange& whole, const parsed& order, const keyed_range& place) {
    constexpr std::size_t word = sizeof(std::uint64_t);
    const bool swaps = order.what.code == opcode::compare_swap;
    for (std::size_t done = 0; done < order.there.bytes(); done += word) {
        add({.work = {.what = swaps ? verb::compare_swap : verb::fetch_add,
                      .there = place.at(order.there.row(done / order.there.block) + done % order.there.block),
                      .local = order.what.fetches() ? order.result.subspan(done, word) : flush_word_,
                      .operand = order.what.writes() ? load<std::uint64_t>(&order.source[done]) : 0,
                      .expected = swaps ? load<std::uint64_t>(&order.source[word]) : 0},
             .part_of = &whole,
             .region = order.region});
    }
}

// It rides on the write just before it, or on an empty one.
bool offload::try_plan_immediate(exchange& whole, const parsed& order, const known_region& region) {
    if (!can_.has_immediates || !can_.can_put() || !region.asked.allowed.allow(opcode::put) ||
        region.token == 0 || region.ranges.empty() || !whole.commands.empty()) {
        return false;
    }
    const auto& [range, memory] = region.ranges.begin()->second;
    if (memory.key == memory_key::none) return false;
    const std::uint64_t index = order.there.start - range.start;
    step* last = unposted_.empty() ? nullptr : &unposted_.back();
    const bool can_ride = last != nullptr && last->part_of == &whole && last->is == step::kind::operation &&
                          last->work.what == verb::write && last->work.there.key == memory.key &&
                          last->work.local.size() <= can_.max_undivided_bytes;

    std::uint64_t value = index;
    bool rides = can_ride;
    if (order.what.code == opcode::deliver) {
        if (index != 0 || !can_.immediates_tell_size ||
            load<packed_event::header>(order.source.data()).what != packed_event::kind::immediate) {
            return false;
        }
        // The target learns the size of the put from that of the write.
        const auto body = load<packed_event::immediate_body>(&order.source[sizeof(packed_event::header)]);
        rides = can_ride && body.bytes == last->work.local.size();
        if (!rides && body.bytes != 0) return false;
        value = body.value;
    }
    if (value >= wire_immediate::value_limit || (!rides && can_.immediates_need_data)) return false;

    if (!rides) add({.work = {.there = memory}, .part_of = &whole, .region = order.region});
    step& carrying = unposted_.back();
    carrying.work.what = verb::write_with_immediate;
    carrying.work.immediate = std::bit_cast<std::uint32_t>(
        wire_immediate{static_cast<std::uint32_t>(value) % wire_immediate::value_limit,
                       region.token % (1 << wire_immediate::token_bits), order.what.code == opcode::deliver});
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
    step request{.is = step::kind::request, .part_of = whole, .next = next};
    if (whole != nullptr && whole->has_order) follow_everything(request);
    add(request);
}

// Only the agent can tell that an immediate has been handled.
void offload::plan_flush(bool of_immediates) {
    if (of_immediates && promised_.immediates < planned_.immediates) {
        return plan_request(nullptr, sequel::awaits_reply);
    }
    if (can_.completion_is_remote || promised_.writes == planned_.writes) return;
    if (!can_.has_read || !can_.reads_follow_writes || keys_.flush_word().key == memory_key::none) {
        return plan_request(nullptr, sequel::awaits_reply);
    }
    add({.work = {.what = verb::read, .there = keys_.flush_word(), .local = flush_word_}});
}

void offload::add(const step& planned) {
    step& next = unposted_.extend() = planned;
    if (next.is != step::kind::operation) {
        next.proves = {can_.sends_follow_writes ? planned_.writes : 0, planned_.immediates};
    } else if (next.work.what >= verb::read) {
        next.proves.writes = can_.reads_follow_writes ? planned_.writes : 0;
    } else if (++planned_.writes; !can_.completion_is_remote) {
        next.part_of->needs.writes = planned_.writes;
    }
    promised_.advance_to(next.proves);
    if (next.part_of != nullptr) ++next.part_of->steps_left;
}

}  // namespace farside
