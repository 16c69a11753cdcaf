#include "agent/executor.hpp"

#include "agent/validation.hpp"

namespace farside {
namespace {

constinit relaxed<notice_reader> reader_of_notices{
    [](const notice& /*arrived*/) noexcept { return notice{}; }};

[[gnu::noinline]] void move_data(const local_region& memory, action what, const piece& there,
                                 const std::byte* source, std::byte* result) {
    stripe_holder holder;
    if (there.count > 1) {
        perform(holder, memory, what, there, source, result);
    } else if (!what.writes() && there.block <= memory.domain.left_in_granule(there.start)) {
        if (what.is_atomic()) holder.hold(memory.domain, there.start);
        copy_to_cold(result, pointer_to(memory.base + there.start), there.block);
    } else {
        perform(holder, memory, what, there.start, there.block, source, result);
    }
}

// Returns false, and touches nothing, if the region refuses them.
[[gnu::noinline]] bool try_move_rows(const exposure& region, action what, const row_list& there,
                                     offset_range hull, const std::byte* source, std::byte* result) {
    bool is_covered = true;
    if (!region.range_at(hull.start).holds(hull.start, hull.size)) {  // They may lie in several ranges.
        there.for_each([&](std::uint64_t offset, std::size_t bytes, std::size_t /*before*/) {
            is_covered = is_covered && region.covers({offset, bytes});
        });
    }
    if (!is_covered || !region.executable().allow(what.code)) return false;
    if (what.is_atomic() && region.has_several_homes()) {
        there.for_each([&](std::uint64_t offset, std::size_t bytes, std::size_t before) {
            region.perform_at_homes(what, {offset, bytes}, source + before, result + before);
        });
        return true;
    }
    stripe_holder holder;
    perform(holder, region.memory(), what, there, source, result);
    return true;
}

// Where the executor is in a request and its reply.
struct position {
    const std::byte* in;
    const std::byte* in_end;
    std::byte* out;
    std::byte* out_end;

    bool has(std::size_t in_bytes, std::size_t out_bytes) const {
        return in_bytes <= static_cast<std::size_t>(in_end - in) &&
               out_bytes <= static_cast<std::size_t>(out_end - out);
    }
};

// Runs commands on one word, and short puts and gets. Those that follow each other usually name the same
// range.
class word_runner {
public:
    // For a command in the range of the command before. Otherwise it does nothing.
    [[gnu::always_inline]] bool try_run(const command& order, position& at) {
        if (order.region != key_ || !range_.holds(order.offset, order.short_bytes) ||
            !allowed_.allow(order.what.code)) {
            return false;
        }
        if (order.short_bytes != word_bytes) return try_copy(order, at);
        const auto run = [&]<class Word>(action what, Word /*kind*/) __attribute__((always_inline)) {
            const std::size_t in_bytes = sizeof order + what.source_bytes(word_bytes);
            const std::size_t out_bytes = what.fetches() ? word_bytes : 0;
            const std::byte* source = at.in + sizeof order;
            if (!at.has(in_bytes, out_bytes) ||
                !try_perform_word<Word>(*memory_, what, order.offset, source, source + word_bytes, at.out)) {
                return false;
            }
            at.in += in_bytes;
            at.out += out_bytes;
            return true;
        };
        const action what = order.what;
        if (what.code == opcode::put) return run(put_action, std::uint64_t{});
        if (what.code == opcode::get) return run(get_action, std::uint64_t{});
        if (what.code > opcode::compare_swap || what.op > reduction::sum || what.item.is_pair() ||
            !(what.writes() || what.fetches())) {
            return false;
        }
        if (what.item.value == scalar::float64) return run(what, double{});
        return what.item.value == scalar::uint64 && run(what, std::uint64_t{});
    }

    [[gnu::always_inline]] bool try_find_range(const command& order) {
        if (order.short_bytes == 0 ||
            order.what.code > (order.short_bytes == word_bytes ? opcode::compare_swap : opcode::get)) {
            return false;
        }
        const exposure* region = exposure::find(region_id{order.region});
        if (region == nullptr) return false;
        key_ = order.region;
        memory_ = &region->memory();
        range_ = region->range_at(order.offset);
        allowed_ =
            region->has_several_homes() ? region->executable().without_atomics() : region->executable();
        return true;
    }

private:
    [[gnu::always_inline]] bool try_copy(const command& order, position& at) const {
        const std::size_t bytes = order.short_bytes;
        const bool is_put = order.what.code == opcode::put;
        const std::size_t in_bytes = sizeof order + (is_put ? padded(bytes) : 0);
        const std::size_t out_bytes = is_put ? 0 : bytes;
        if (bytes == 0 || order.what.code > opcode::get || !at.has(in_bytes, out_bytes)) return false;
        std::byte* there = pointer_to(memory_->base + order.offset);
        if (!is_put) order_get();
        copy_short_row(is_put ? there : at.out, is_put ? at.in + sizeof order : there, bytes);
        at.in += in_bytes;
        at.out += out_bytes;
        return true;
    }

    std::uint32_t key_ = ~0U;
    const local_region* memory_ = nullptr;
    offset_range range_;
    permissions allowed_;
};

// An origin polls the line that its reply goes to, so a slow path here costs it further transfers of that
// line.
[[gnu::always_inline]] inline bool try_signal(const command& order, position& at) {
    if (order.what.code != opcode::signal || order.short_bytes != word_bytes ||
        !at.has(sizeof order + word_bytes, 0)) {
        return false;
    }
    const exposure* region = exposure::find(region_id{order.region});
    if (region == nullptr || order.offset >= region->shown().words.size()) return false;
    // Pairs with the acquire of whoever awaits the word, who then sees the commands before this one.
    region->shown().words[order.offset].store(load<std::uint64_t>(at.in + sizeof order),
                                              std::memory_order_release);
    at.in += sizeof order + word_bytes;
    return true;
}

struct outcome {
    verdict said = verdict::done;
    reply_tail tail;
    bool is_chain = false;
};

// For a notify, a deliver or a guard. Returns false if it is refused.
bool announce(const exposure::parts& region, opcode code, std::uint64_t offset, byte_view source) {
    const std::uint64_t index = offset - region.range.start;
    if (code == opcode::guard) return index == 0;
    if (code == opcode::deliver) {
        return index == 0 && region.events != nullptr && region.events->deliver(source);
    }
    if (code != opcode::notify || index >= region.tallies.size()) return false;
    region.tallies[index].add();
    return true;
}

// Runs any other command. One that ends the request early leaves nothing to read.
[[gnu::always_inline]] inline position run(position at, outcome& so_far, std::size_t least_tail) {
    const auto& order = *reinterpret_cast<const command*>(at.in);
    const auto give_up = [&] {
        so_far.said = verdict::malformed;
        at.in = at.in_end;
        return at;
    };
    if (order.short_bytes == 0 && !at.has(command::max_size, 0)) return give_up();
    const auto [what, key, there, header_bytes, listed] = command::read(at.in);
    const std::size_t out_bytes = what.fetches() ? there.bytes() : 0;
    if (there.bytes() > std::size_t{1} << 32 || !is_valid(what, there) ||
        !at.has(header_bytes + padded(what.source_bytes(there.bytes())), out_bytes)) [[unlikely]] {
        return give_up();
    }
    const std::byte* source = at.in + header_bytes;
    std::byte* result = at.out;
    at.in = source + padded(what.source_bytes(there.bytes()));
    at.out += out_bytes;

    const exposure* region = exposure::find(key);
    const auto refuse = [&, refused = key] {
        so_far.said = with_refusal(so_far.said, refused);
        std::memset(result, 0, out_bytes);
    };
    if (listed) {
        const std::optional<offset_range> hull = hull_if_valid(what, *listed);
        if (!hull) return refuse(), give_up();
        if (region == nullptr || !try_move_rows(*region, what, *listed, *hull, source, result)) refuse();
    } else if (region != nullptr && what.code == opcode::list_ranges && region->shown().map != nullptr) {
        std::memset(result, 0, out_bytes);
        region->shown().map->list_around(order.offset, result, out_bytes / sizeof(offset_range));
    } else if (region != nullptr && what.code == opcode::call && region->shown().on_words != nullptr) {
        store(result,
              region->shown().on_words(region->shown().words, order.offset, load<std::uint64_t>(source)));
    } else if (what.code == opcode::notice) {
        store(result, reader_of_notices.get()(load<notice>(source)));
    } else if (what.code == opcode::enrol) {  // It is no operation of the user's, so it is never refused.
        store(result,
              region != nullptr ? region->enrol(order.offset, load<enrolment_wish>(source)) : enrolment{});
    } else if (what.code >= opcode::signal) {
        so_far.is_chain |= what.code == opcode::guard;
        // Data for memory that has been detached did not arrive, so its notification must not.
        if (region == nullptr || (region->shown().map != nullptr && may_have_refused(so_far.said, key)) ||
            !announce(region->shown(), what.code, order.offset, {source, what.source_bytes(there.block)})) {
            refuse();
            if (what.code == opcode::guard) at.in = at.in_end;
        }
    } else if (region == nullptr || !region->executable().allow(what.code) || !region->covers(there)) {
        refuse();
    } else if (out_bytes >= least_tail && what.code == opcode::get && there.count == 1 &&
               at.in == at.in_end && at.out == at.out_end) {
        so_far.tail = {{pointer_to(region->memory().base + there.start), out_bytes},
                       !region->shown().is_revocable};
    } else if (what.is_atomic() && region->has_several_homes()) {
        region->perform_at_homes(what, there, source, result);
    } else {
        move_data(region->memory(), what, there, source, result);
    }
    return at;
}

[[gnu::noinline]] reply_tail run_all(byte_view request, std::span<std::byte> reply, std::size_t least_tail) {
    if (reply.size() < sizeof(verdict)) [[unlikely]] {
        std::fill(reply.begin(), reply.end(), std::byte{0xff});
        return {};
    }
    // Pairs with the owner's last synchronization, so that its stores before that are read here (G3).
    fence(std::memory_order_acquire);
    outcome so_far;
    word_runner words;
    position at{request.data(), request.data() + request.size(), reply.data() + sizeof(verdict),
                reply.data() + reply.size()};
    while (at.has(sizeof(command), 0)) {
        const auto& order = *reinterpret_cast<const command*>(at.in);
        // Pairs with the acquire of whoever sees this step, and then sees those before it.
        if (so_far.is_chain) fence(std::memory_order_release);
        if (words.try_run(order, at)) [[likely]] {
            continue;
        }
        if ((words.try_find_range(order) && words.try_run(order, at)) || try_signal(order, at)) continue;
        at = run(at, so_far, least_tail);
    }
    if (at.out != at.out_end) [[unlikely]] {
        std::fill(at.out, at.out_end, std::byte{});
    }
    store(reply.data(), so_far.said);
    // Pairs with the owner's next synchronization, which then sees what was stored here (G3).
    fence(std::memory_order_release);
    return so_far.tail;
}

// Empty unless the command is a contiguous put that its region takes.
std::span<std::byte> place_of_put(byte_view start) {
    static_assert(request_server::start_bytes == command::max_size);
    const auto [what, key, there, header_bytes, listed] = command::read(start.data());
    const exposure* region = exposure::find(key);
    if (what.for_part(false).code != opcode::put || header_bytes != start.size() || listed ||
        there.count != 1 || region == nullptr || !is_valid(what, there) ||
        !region->executable().allow(what.code) || !region->covers(there)) {
        return {};
    }
    return {pointer_to(region->memory().base + there.start), there.block};
}

}  // namespace

void read_notices_with(notice_reader reader) { reader_of_notices.set(reader); }

reply_tail execute(byte_view request, std::span<std::byte> reply) noexcept {
    return run_all(request, reply, ~std::size_t{0});
}

std::span<std::byte> place_put(byte_view start, std::size_t request_bytes) noexcept {
    const std::span<std::byte> whole = place_of_put(start);
    if (whole.empty() || padded(whole.size()) + start.size() != request_bytes) return {};
    fence(std::memory_order_acquire);  // As in run_all().
    return whole.first(round_down(whole.size() - 1, word_bytes));
}

void conclude_put(byte_view start, std::optional<byte_view> rest, std::span<std::byte> reply) noexcept {
    const std::span<std::byte> whole = rest ? place_of_put(start) : std::span<std::byte>{};
    if (!whole.empty()) {
        const std::span<std::byte> end = whole.subspan(round_down(whole.size() - 1, word_bytes));
        stripe_holder unused;
        perform(unused, {address_of(end.data())}, strong_put_action, 0, end.size(), rest->data(), nullptr);
    }
    std::fill(reply.begin(), reply.end(), std::byte{});
    if (whole.empty() && reply.size() >= sizeof(verdict)) {
        store(reply.data(), refusal_for(region_id{load<command>(start.data()).region}));
    }
    fence(std::memory_order_release);  // As in run_all().
}

reply_tail execute_leaving_tail(byte_view request, std::span<std::byte> reply) noexcept {
    return run_all(request, reply, 16 * kib);
}

}  // namespace farside
