#include "agent/executor.hpp"

#include "base/handle_table.hpp"

namespace farside {
namespace {

constinit handle_table<const exposure, 1 << 18> exposures;

constexpr std::size_t word_bytes = sizeof(std::uint64_t);

bool is_valid_atomic(action what, const piece& there) {
    if (what.op > reduction::min_location || what.item.value == scalar::none ||
        what.item.value > scalar::complex_extended || what.item.index > scalar::complex_extended) {
        return false;
    }
    if (what.code == opcode::compare_swap) {
        return what.op == reduction::replace && !what.item.is_pair() && there.count == 1 &&
               there.block == what.item.size();
    }
    if (what.writes() && kernels.find(what.op, what.item) == nullptr) return false;
    if (what.item.is_pair() && kernels.find(reduction::max_location, {what.item.index}) == nullptr) {
        return false;
    }
    if (what.op > reduction::replace && what.item.is_pair() != (what.op >= reduction::max_location)) {
        return false;
    }
    const std::size_t size = what.item.size();
    return std::has_single_bit(size) ? (there.block & (size - 1)) == 0 : there.block % size == 0;
}

// Whether a requester could have written the command.
bool is_valid(action what, const piece& there) {
    if (there.bytes() == 0) return false;
    switch (what.code) {
        case opcode::put: return what.op == reduction::replace && what.item == element{};
        case opcode::get: return what.op == reduction::no_op && what.item == element{};
        case opcode::accumulate: return what.writes() && is_valid_atomic(what, there);
        case opcode::fetch_accumulate:
        case opcode::compare_swap: return is_valid_atomic(what, there);
        case opcode::list_ranges: return what.op == reduction::no_op && there.count == 1;
        case opcode::signal:
        case opcode::call:
            return what.op == reduction::replace && there.count == 1 && there.block == word_bytes;
    }
    return false;
}

[[gnu::noinline]] void move_data(const local_region& memory, action what, const piece& there,
                                 const std::byte* source, std::byte* result) {
    stripe_holder holder;
    if (there.count > 1) {
        perform(holder, memory, what, there, source, result);
    } else if (!what.writes() && there.block <= left_in_granule(there.start)) {
        if (what.is_atomic()) holder.hold(memory.domain, there.start);
        copy_to_cold(result, pointer_to(memory.base + there.start), there.block);
    } else {
        perform(holder, memory, what, there.start, there.block, source, result);
    }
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

// Runs commands on one word. Those that follow each other usually name the same range.
class word_runner {
public:
    // For a command in the range of the command before. Otherwise it does nothing.
    [[gnu::always_inline]] bool try_run(const command& order, position& at) {
        if (order.short_bytes != word_bytes || order.region != key_ ||
            !range_.holds(order.offset, word_bytes)) {
            return false;
        }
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
        if (order.short_bytes != word_bytes || order.what.code > opcode::compare_swap) return false;
        const exposure* region = exposure::find(region_key{order.region});
        if (region == nullptr) return false;
        key_ = order.region;
        memory_ = &region->memory();
        range_ = region->range_at(order.offset);
        return true;
    }

private:
    std::uint32_t key_ = ~0U;
    const local_region* memory_ = nullptr;
    offset_range range_;
};

// An origin polls the line that its reply goes to, so a slow path here costs it further transfers of that
// line.
[[gnu::always_inline]] inline bool try_signal(const command& order, position& at) {
    if (order.what.code != opcode::signal || order.short_bytes != word_bytes ||
        !at.has(sizeof order + word_bytes, 0)) {
        return false;
    }
    const exposure* region = exposure::find(region_key{order.region});
    if (region == nullptr || order.offset >= region->words().size()) return false;
    // Pairs with the acquire of whoever awaits the word, who then sees the commands before this one.
    region->words()[order.offset].store(load<std::uint64_t>(at.in + sizeof order), std::memory_order_release);
    at.in += sizeof order + word_bytes;
    return true;
}

struct outcome {
    verdict said = verdict::done;
    byte_view tail;
};

// Runs any other command. One that ends the request early leaves nothing to read.
[[gnu::always_inline]] inline position run(position at, outcome& so_far, std::size_t least_tail) {
    const auto& order = *reinterpret_cast<const command*>(at.in);
    const action what = order.what;
    piece there{order.offset, order.short_bytes};
    std::size_t header_bytes = sizeof order;
    if (order.short_bytes == 0 && at.has(command::max_size, 0)) {
        const auto rows = load<command::rows>(at.in + sizeof order);
        there = {order.offset, rows.block, rows.count, rows.stride};
        header_bytes = command::max_size;
    }
    const std::size_t out_bytes = what.fetches() ? there.bytes() : 0;
    if (there.bytes() > std::size_t{1} << 32 || !is_valid(what, there) ||
        !at.has(header_bytes + padded(what.source_bytes(there.bytes())), out_bytes)) [[unlikely]] {
        so_far.said = verdict::malformed;
        at.in = at.in_end;
        return at;
    }
    const std::byte* source = at.in + header_bytes;
    std::byte* result = at.out;
    at.in = source + padded(what.source_bytes(there.bytes()));
    at.out += out_bytes;

    const exposure* region = exposure::find(region_key{order.region});
    if (region != nullptr && what.code == opcode::call) {
        const std::uint64_t returned = region->call(order.offset, load<std::uint64_t>(source));
        store(result, returned);
        if (returned != 0) at.in = at.in_end;
    } else if (region != nullptr && what.code == opcode::list_ranges && region->map() != nullptr) {
        const std::size_t listed =
            sizeof(offset_range) *
            region->map()->list_around(order.offset, result, out_bytes / sizeof(offset_range));
        std::memset(result + listed, 0, out_bytes - listed);
    } else if (region == nullptr || what.code >= opcode::signal || !region->covers(there)) [[unlikely]] {
        so_far.said = refusal_for(region_key{order.region});
        std::memset(result, 0, out_bytes);
    } else if (out_bytes >= least_tail && what.code == opcode::get && there.count == 1 &&
               at.in == at.in_end && at.out == at.out_end) {
        so_far.tail = {pointer_to(region->memory().base + there.start), out_bytes};
    } else {
        move_data(region->memory(), what, there, source, result);
    }
    return at;
}

[[gnu::noinline]] byte_view run_all(byte_view request, std::span<std::byte> reply, std::size_t least_tail) {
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

}  // namespace

exposure::exposure(const local_region& memory, std::uint64_t size, const region_map* map, word_span words,
                   procedure on_words)
    : memory_{memory},
      size_{size},
      map_{map},
      words_{words},
      procedure_{on_words},
      key_{exposures.insert(this, "windows")} {}

exposure::~exposure() { exposures.erase(static_cast<std::uint32_t>(key_)); }

const exposure* exposure::find(region_key key) { return exposures.find(static_cast<std::uint32_t>(key)); }

byte_view execute(byte_view request, std::span<std::byte> reply) noexcept {
    return run_all(request, reply, ~std::size_t{0});
}

std::span<std::byte> place_put(byte_view start, std::size_t request_bytes) noexcept {
    static_assert(request_server::start_bytes == command::max_size);
    const auto order = load<command>(start.data());
    const auto rows = load<command::rows>(start.data() + sizeof order);
    const piece there{order.offset, rows.block, rows.count};
    const exposure* region = exposure::find(region_key{order.region});
    if (order.what.code != opcode::put || order.short_bytes != 0 || there.count != 1 ||
        there.block + start.size() != request_bytes || region == nullptr || !is_valid(order.what, there) ||
        !region->covers(there)) {
        return {};
    }
    fence(std::memory_order_acquire);  // As in run_all(), which answers the request afterwards.
    return {pointer_to(region->memory().base + there.start), there.block};
}

byte_view execute_leaving_tail(byte_view request, std::span<std::byte> reply) noexcept {
    return run_all(request, reply, 16 * kib);
}

}  // namespace farside
