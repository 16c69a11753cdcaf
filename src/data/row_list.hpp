#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace farside {

// Layouts keep irregular rows in this form, and requests carry it. Its offset is signed.
class listed_row {
public:
    static constexpr std::size_t most_bytes = 0xffff;
    // Half of what an offset can hold, so that two such distances may be added.
    static constexpr std::uint64_t reach = (std::uint64_t{1} << 46) - 1;

    listed_row() = default;
    constexpr listed_row(std::uint64_t offset, std::size_t bytes) : bits_{offset << 16 | bytes} {}

    std::uint64_t offset() const {
        return static_cast<std::uint64_t>(static_cast<std::int64_t>(bits_) >> 16);
    }
    std::size_t bytes() const { return bits_ & most_bytes; }
    listed_row shifted(std::uint64_t distance) const {
        listed_row moved = *this;
        moved.bits_ += distance << 16;
        return moved;
    }

    friend bool operator==(listed_row, listed_row) = default;

private:
    std::uint64_t bits_ = 0;
};

// A run of such rows.
struct row_list {
    std::uint64_t origin = 0;
    std::span<const listed_row> rows;
    std::size_t total = 0;  // Of their bytes.

    std::size_t bytes() const { return total; }

    // Calls visit(start, bytes, bytes before) for each row.
    template <class Visit>
    [[gnu::always_inline]] void for_each(Visit visit) const {
        const row_list all = *this;  // The visitor's stores cannot touch a copy, which stays in registers.
        std::size_t before = 0;
        for (const listed_row row : all.rows) {
            visit(all.origin + row.offset(), row.bytes(), before);
            before += row.bytes();
        }
    }
};

}  // namespace farside
