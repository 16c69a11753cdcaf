// The agent protocol. A request is a list of commands, which the target executes in order:
//
//     command, [rows, unless it is short], [listed_rows], source bytes padded to 8
//
// Its reply is a verdict, then the fetched bytes of every command with no padding.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>

#include "agent/action.hpp"
#include "agent/verdict.hpp"

namespace farside {

// For a signal, `offset` is the index of one of the region's words, and the source is its new value.
// A notify adds one to the counter whose index is `offset` less the start of the region's range.
// A deliver hands its source, an event, to the region's sink. A guard does nothing, but if it is refused, the
// rest of the request is skipped. For both, `offset` is the start of the range. For a call, `offset` and the
// source are the arguments of the region's procedure. A list_ranges fetches offset_ranges: in order, the
// valid ones around `offset`, and then empty ones. An enrol sends an enrolment_wish for the range that holds
// `offset`, and fetches an enrolment. A notice names no region and is never refused: it goes to the process's
// reader, and fetches the answer.
struct command {
    // A put, a get or an accumulate of either kind may have a count of zero. It then moves `block` bytes of a
    // row_list, whose origin is `offset` and whose length is `stride`.
    struct rows {
        std::uint32_t block;
        std::uint32_t count;
        std::int64_t stride;
    };

    // What read() finds. For a list, `there` has only the right number of bytes.
    struct header {
        action what;
        region_id region;
        piece there;
        std::size_t size;
        std::optional<row_list> listed = std::nullopt;
    };

    action what;
    std::uint32_t short_bytes : 8;  // Zero if `rows` follows.
    std::uint32_t region : 24;
    std::uint64_t offset;

    static constexpr bool is_short(const piece& there) { return there.count == 1 && there.block < 256; }
    static constexpr std::size_t size_for(const piece& there) {
        return 16 + (is_short(there) ? 0 : sizeof(rows));
    }
    static constexpr std::size_t max_size = 16 + sizeof(rows);

    // In whole words, since a load that spans several fresh stores has to wait for them.
    [[gnu::always_inline]] static void write(std::byte* to, action what, region_id key, const piece& there) {
        static_assert(std::endian::native == std::endian::little);
        const auto byte_at = [](auto value, unsigned index) {
            return static_cast<std::uint64_t>(value) << 8 * index;
        };
        store(to, byte_at(what.code, 0) | byte_at(what.op, 1) | byte_at(what.item.value, 2) |
                      byte_at(what.item.index, 3) | byte_at(is_short(there) ? there.block : 0, 4) |
                      byte_at(key, 5));
        store(to + 8, there.start);
        if (is_short(there)) return;
        store(to + 16, there.block | byte_at(there.count, 4));
        store(to + 24, there.stride);
    }

    // A list's rows are made in their place, and its header is written afterwards.
    static listed_row* rows_of(std::byte* command_at) {
        return reinterpret_cast<listed_row*>(command_at + max_size);
    }
    static std::size_t size_for(const row_list& there) { return max_size + there.rows.size_bytes(); }
    static void write(std::byte* to, action what, region_id key, const row_list& there) {
        write(to, what, key, piece{there.origin, there.bytes(), 0, std::ssize(there.rows)});
    }

    // What write() has written. It reads max_size bytes unless the command is short.
    [[gnu::always_inline]] static header read(const std::byte* from) {
        const auto order = load<command>(from);
        const region_id key{order.region};
        if (order.short_bytes != 0) return {order.what, key, {order.offset, order.short_bytes}, sizeof order};
        const auto form = load<rows>(from + sizeof order);
        if (form.count != 0)
            return {order.what, key, {order.offset, form.block, form.count, form.stride}, max_size};
        const row_list listed{
            order.offset,
            {reinterpret_cast<const listed_row*>(from + max_size), static_cast<std::uint32_t>(form.stride)},
            form.block};
        return {order.what, key, {order.offset, form.block}, size_for(listed), listed};
    }

    // For a short command that stays short.
    [[gnu::always_inline]] static bool try_lengthen(std::byte* written, std::size_t bytes) {
        const auto first = load<std::uint64_t>(written);
        if ((first >> 32 & 0xff) + bytes > 0xff) return false;
        store(written, first + (bytes << 32));
        return true;
    }
};
static_assert(sizeof(command) == 16);

inline constexpr action signal_action{opcode::signal, reduction::replace};
inline constexpr action notify_action{opcode::notify, reduction::no_op};
inline constexpr action event_action{opcode::deliver, reduction::replace};
inline constexpr action guard_action{opcode::guard, reduction::no_op};
inline constexpr action call_action{opcode::call, reduction::replace};
inline constexpr action enrol_action{opcode::enrol, reduction::replace};
inline constexpr action notice_action{opcode::notice, reduction::replace};
inline constexpr action list_action{opcode::list_ranges, reduction::no_op};

// The work of the layer above on a region's words, done at the target for a rank that cannot map them.
using word_span = std::span<std::atomic<std::uint64_t>>;
using procedure = std::uint64_t (*)(word_span words, std::uint64_t selector, std::uint64_t operand);

// A request of up to this size that has a notice goes to the agent whole, also on RDMA.
inline constexpr std::size_t most_bytes_carried = 8 * kib;

// A message of the layer above to another process, or the answer to one.
struct notice {
    std::array<std::uint64_t, 5> words{};
};

constexpr std::size_t padded(std::size_t bytes) { return round_up(bytes, 8); }

}  // namespace farside
