#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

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
};

// The bytes of a datatype, in order: a list of pieces inside nested loops. A regular type takes constant
// space however many blocks it has.
class layout {
public:
    struct loop {
        std::size_t count;
        std::int64_t stride;
    };

    layout() = default;
    explicit layout(std::size_t bytes);

    layout& repeat(std::size_t count, std::int64_t stride);
    layout& shift(std::int64_t distance);
    // Adds `count` copies of `part`, `stride` apart, the first at `offset`.
    layout& append(const layout& part, std::int64_t offset, std::size_t count = 1, std::int64_t stride = 0);

    // The same for `count` calls of next(), which returns an offset and a number of copies.
    template <class Next>
    layout& append_each(const layout& part, std::int64_t stride, std::size_t count, Next next);

    const std::vector<piece>& pieces() const { return pieces_; }
    const std::vector<loop>& loops() const { return loops_; }  // Innermost first.
    const footprint& extent() const { return extent_; }
    bool is_one_piece() const { return pieces_.size() == 1 && loops_.empty(); }
    // Of a run through the pieces, counted over the loops and then over copies that are `stride` apart.
    std::uint64_t offset_of_pass(std::size_t pass, std::int64_t stride) const;

private:
    void unroll();
    void push(const piece& next);
    bool is_gapless_at(std::int64_t stride) const {
        return is_one_piece() && pieces_.front().count == 1 &&
               stride == static_cast<std::int64_t>(extent_.bytes);
    }

    std::vector<piece> pieces_;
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

template <class Next>
layout& layout::append_each(const layout& part, std::int64_t stride, std::size_t count, Next next) {
    if (!part.is_gapless_at(stride) || !loops_.empty()) {
        for (; count > 0; --count) {
            const auto [offset, copies] = next();
            append(part, offset, static_cast<std::size_t>(copies), stride);
        }
        return *this;
    }
    // A list of blocks may be made for each transfer, so this loop keeps its sums in registers.
    pieces_.reserve(pieces_.size() + count);
    footprint whole = extent_;
    for (const std::int64_t first = part.extent_.low; count > 0; --count) {
        const auto [offset, copies] = next();
        if (copies == 0) continue;
        const std::int64_t bytes = checked_product(copies, stride);
        const std::int64_t low = checked_sum(offset, first);
        whole.add({static_cast<std::size_t>(bytes), low, checked_sum(low, bytes)});
        push({static_cast<std::uint64_t>(low), static_cast<std::size_t>(bytes)});
    }
    extent_ = whole;
    if (pieces_.size() < pieces_.capacity() / 4) pieces_.shrink_to_fit();
    return *this;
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
