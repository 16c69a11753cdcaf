#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace farside {

// Layouts keep irregular rows in this form, and requests carry it unchanged.
struct listed_row {
    std::int32_t offset;
    std::uint32_t end;  // Of its bytes, when all rows of the layout are packed.
};

// A run of such rows.
struct row_list {
    std::uint64_t origin = 0;
    std::span<const listed_row> rows;
    std::uint32_t begin = 0;  // The end of the row before the first.

    std::size_t bytes() const { return rows.empty() ? 0 : rows.back().end - begin; }

    // Calls visit(start, bytes, bytes before) for each row.
    template <class Visit>
    [[gnu::always_inline]] void for_each(Visit visit) const {
        const row_list all = *this;  // The visitor's stores cannot touch a copy, which stays in registers.
        std::uint32_t before = 0;
        for (const listed_row row : all.rows) {
            const std::uint32_t end = row.end - all.begin;
            visit(all.origin + static_cast<std::uint64_t>(row.offset), std::size_t{end - before},
                  std::size_t{before});
            before = end;
        }
    }
};

}  // namespace farside
