#pragma once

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
    void drop_rows(std::size_t rows) {
        start = row(rows);
        count -= rows;
    }
};

// How many bytes a pattern has, and the offsets between which they lie.
struct footprint {
    std::size_t bytes = 0;
    std::int64_t low = 0;
    std::int64_t high = 0;

    // Both throw if the result does not fit in 63 bits.
    footprint repeated(std::size_t count, std::int64_t stride) const;
    footprint shifted(std::int64_t distance) const;

    std::uint64_t span() const { return static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low); }
};

std::int64_t checked_product(std::int64_t left, std::int64_t right);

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

    const std::vector<piece>& pieces() const { return pieces_; }
    const std::vector<loop>& loops() const { return loops_; }  // Innermost first.
    const footprint& extent() const { return extent_; }
    bool is_one_piece() const { return pieces_.size() == 1 && loops_.empty(); }
    // Of a run through the pieces, counted over the loops and then over copies that are `stride` apart.
    std::uint64_t offset_of_pass(std::size_t pass, std::int64_t stride) const;

private:
    void unroll();
    void push(const piece& next);

    std::vector<piece> pieces_;
    std::vector<loop> loops_;
    footprint extent_;
};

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
