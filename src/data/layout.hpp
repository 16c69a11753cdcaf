#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "data/row_list.hpp"

namespace farside {

// `count` rows of `block` bytes, `stride` apart. Positions wrap around, so a stride may be negative.
struct piece {
    std::uint64_t start = 0;
    std::size_t block = 0;
    std::size_t count = 1;
    std::int64_t stride = 0;

    std::size_t bytes() const { return block * count; }
    std::uint64_t row(std::size_t index) const { return start + index * static_cast<std::uint64_t>(stride); }
    // As many rows, with no gaps between them.
    piece packed_at(std::uint64_t first) const {
        return {first, block, count, static_cast<std::int64_t>(block)};
    }
    piece shifted(std::uint64_t distance) const { return {start + distance, block, count, stride}; }
    void drop_rows(std::size_t rows) {
        start = row(rows);
        count -= rows;
    }

    friend bool operator==(const piece&, const piece&) = default;
};

[[noreturn, gnu::cold]] void fail_too_large();

inline std::int64_t checked_sum(std::int64_t left, std::int64_t right) {
    std::int64_t sum = 0;
    if (__builtin_add_overflow(left, right, &sum)) fail_too_large();
    return sum;
}

inline std::int64_t checked_product(std::int64_t left, std::int64_t right) {
    std::int64_t product = 0;
    if (__builtin_mul_overflow(left, right, &product)) fail_too_large();
    return product;
}

// How many bytes a pattern has, and the offsets between which they lie.
struct footprint {
    std::size_t bytes = 0;
    std::int64_t low = 0;
    std::int64_t high = 0;

    // These throw if the result does not fit in 63 bits.
    footprint repeated(std::size_t count, std::int64_t stride) const;
    footprint shifted(std::int64_t distance) const;
    void add(const footprint& more) {
        low = bytes == 0 ? more.low : std::min(low, more.low);
        high = bytes == 0 ? more.high : std::max(high, more.high);
        bytes = static_cast<std::size_t>(
            checked_sum(static_cast<std::int64_t>(bytes), static_cast<std::int64_t>(more.bytes)));
    }

    std::uint64_t span() const { return static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low); }

    friend bool operator==(const footprint&, const footprint&) = default;
};

// The bytes of a datatype, in order: a sequence of pieces inside nested loops. A regular type takes constant
// space however many blocks it has. Pieces that are short and irregular are listed row by row instead. Where
// a repeated part would take many pieces, the sequence is one of sections, each of which is a layout again.
class layout {
public:
    struct loop {
        std::size_t count;
        std::int64_t stride;

        friend bool operator==(const loop&, const loop&) = default;
    };

    // `count` copies of a part, `stride` apart.
    struct section {
        std::shared_ptr<layout> part;  // It changes only while nothing else refers to it.
        std::uint64_t offset;
        std::size_t count;
        std::int64_t stride;
        std::size_t bytes_before;  // In one pass.

        bool operator==(const section& other) const;
    };

    layout() = default;
    explicit layout(std::size_t bytes);

    layout& repeat(std::size_t count, std::int64_t stride);
    layout& shift(std::int64_t distance);
    // Adds `count` copies of `part`, `stride` apart, the first at `offset`.
    layout& append(const layout& part, std::int64_t offset, std::size_t count = 1, std::int64_t stride = 0);

    // Lists the rows if that is the better form.
    layout& settle();

    // A settled layout of `count` blocks. block(index) returns an offset and a number of copies of `part`.
    template <class Block>
    static layout of_blocks(const layout& part, std::int64_t stride, std::size_t count, Block block);

    // A nested layout has sections, and no pieces of its own.
    bool is_nested() const { return !sections_.empty(); }
    // The section without sections that begins at that byte, with its offset from the first of any number of
    // copies, which are `stride` apart.
    struct leaf {
        const layout* part;
        std::uint64_t offset;
        std::size_t count;
        std::int64_t stride;
    };
    leaf leaf_at(std::size_t byte, std::int64_t stride) const;

    bool is_listed() const { return !rows_.empty(); }
    // Where it is listed, each row counts as a piece.
    std::size_t piece_count() const { return is_listed() ? rows_.size() : pieces_.size(); }
    piece piece_at(std::size_t index) const {
        return is_listed() ? piece{rows_origin_ + rows_[index].offset(), rows_[index].bytes()}
                           : pieces_[index];
    }
    row_list list() const { return {rows_origin_, rows_, rows_bytes_}; }
    const std::vector<loop>& loops() const { return loops_; }  // Innermost first.
    const footprint& extent() const { return extent_; }
    bool is_one_piece() const { return pieces_.size() == 1 && loops_.empty(); }
    std::size_t passes() const;  // Through the pieces or sections, in all loops.
    // Of a run through the pieces, counted over the loops and then over copies that are `stride` apart.
    std::uint64_t offset_of_pass(std::size_t pass, std::int64_t stride) const;

    friend bool operator==(const layout&, const layout&) = default;

private:
    // Whether a list can hold that many rows, and is quicker than that many pieces. `all_lengths` has the
    // bits of each row's length.
    static bool suits_list(const footprint& extent, std::size_t rows, std::size_t all_lengths,
                           std::size_t pieces);
    template <class Block>
    bool try_list(std::int64_t shift, std::int64_t unit, std::size_t count, Block block);
    std::size_t unrolled_pieces(std::size_t count, std::int64_t stride) const;
    std::size_t pass_bytes() const;
    void unroll();
    void nest();
    void add_pieces(const layout& part, std::uint64_t offset, std::size_t count, std::int64_t stride);
    void add_sections(const layout& part, std::uint64_t offset, std::size_t count, std::int64_t stride);
    void add_section(std::shared_ptr<layout> part, std::uint64_t offset, std::size_t count,
                     std::int64_t stride);
    void push(const piece& next);
    bool is_gapless_at(std::int64_t stride) const {
        return is_one_piece() && pieces_.front().count == 1 &&
               stride == static_cast<std::int64_t>(extent_.bytes);
    }

    std::vector<piece> pieces_;  // Either these, or the rows, or the sections.
    std::vector<listed_row> rows_;
    std::uint64_t rows_origin_ = 0;
    std::size_t rows_bytes_ = 0;
    std::vector<section> sections_;
    std::size_t depth_ = 0;  // Of sections within sections.
    std::vector<loop> loops_;
    footprint extent_;
};

inline void layout::push(const piece& next) {
    if (!pieces_.empty() && next.count == 1) {
        piece& last = pieces_.back();
        if (last.count == 1 && next.start == last.start + last.block) {
            last.block += next.block;
            return;
        }
        if (last.count == 1) last.stride = static_cast<std::int64_t>(next.start - last.start);
        if (next.block == last.block && next.start == last.row(last.count)) {
            ++last.count;
            return;
        }
    }
    pieces_.push_back(next);
}

template <class Block>
layout layout::of_blocks(const layout& part, std::int64_t stride, std::size_t count, Block block) {
    layout whole;
    const bool is_gapless = part.is_gapless_at(stride);
    if (is_gapless && count > 0 && whole.try_list(part.extent_.low, stride, count, block)) return whole;
    for (std::size_t index = 0; index < count; ++index) {
        const auto [offset, copies] = block(index);
        if (!is_gapless) {
            whole.append(part, offset, static_cast<std::size_t>(copies), stride);
        } else if (copies > 0) {
            const std::int64_t bytes = checked_product(copies, stride);
            const std::int64_t low = checked_sum(offset, part.extent_.low);
            whole.extent_.add({static_cast<std::size_t>(bytes), low, checked_sum(low, bytes)});
            whole.push({static_cast<std::uint64_t>(low), static_cast<std::size_t>(bytes)});
        }
    }
    whole.settle();
    return whole;
}

// A list of blocks may be made for each transfer, so no branch in this loop depends on the blocks.
template <class Block>
bool layout::try_list(std::int64_t shift, std::int64_t unit, std::size_t count, Block block) {
    std::vector<listed_row> rows(count);
    listed_row* next = rows.data();
    const auto origin = static_cast<std::uint64_t>(block(0).first);
    std::int64_t total = 0;
    std::int64_t low = INT64_MAX;
    std::int64_t high = INT64_MIN;
    std::size_t breaks = 0;  // Rows that neither touch the one before nor continue its stride.
    std::uint64_t all_lengths = 0;
    std::uint64_t last_offset = 0;
    std::uint64_t last_step = 0;
    std::uint64_t last_bytes = 0;
    for (std::size_t index = 0; index < count; ++index) {
        const auto [start, copies] = block(index);
        if (copies == 0) continue;
        const std::int64_t bytes = checked_product(copies, unit);
        total = checked_sum(total, bytes);
        low = std::min(low, start);
        high = std::max(high, checked_sum(start, bytes));
        const std::uint64_t offset = static_cast<std::uint64_t>(start) - origin;
        const std::uint64_t step = offset - std::exchange(last_offset, offset);
        const std::uint64_t before = std::exchange(last_bytes, static_cast<std::uint64_t>(bytes));
        *next++ = {offset, last_bytes};
        all_lengths |= last_bytes;
        const std::uint64_t change = (std::exchange(last_step, step) ^ step) | (before ^ last_bytes);
        breaks += std::min(change, step ^ before) != 0 ? 1 : 0;
    }
    rows.resize(static_cast<std::size_t>(next - rows.data()));
    const footprint extent{static_cast<std::size_t>(total), low, high};
    // An empty first block may lie anywhere.
    if (!suits_list(extent, rows.size(), all_lengths, breaks) ||
        origin - static_cast<std::uint64_t>(low) > extent.span()) {
        return false;
    }
    rows_ = std::move(rows);
    rows_origin_ = origin + static_cast<std::uint64_t>(shift);
    rows_bytes_ = extent.bytes;
    extent_ = extent.shifted(shift);
    return true;
}

// Makes `rows` stand for `count` copies of itself, `stride` apart, if one piece can say that.
inline bool try_repeat(piece& rows, std::size_t count, std::int64_t stride) {
    if (count == 1) return true;
    if (rows.count == 1 && stride == static_cast<std::int64_t>(rows.block)) {
        rows.block *= count;
        return true;
    }
    if (rows.count == 1) rows.stride = stride;
    if (rows.row(rows.count) - rows.start != static_cast<std::uint64_t>(stride)) return false;
    rows.count *= count;
    return true;
}

// One side of a transfer: `count` copies of a layout, `stride` apart.
struct shape {
    footprint extent;
    const layout* pattern = nullptr;  // Null when the bytes are contiguous.
    std::size_t count = 1;
    std::int64_t stride = 0;

    static shape contiguous(std::size_t bytes) { return {{bytes, 0, static_cast<std::int64_t>(bytes)}}; }
    static shape of(const layout& pattern, std::size_t count, std::int64_t stride);
};

}  // namespace farside
