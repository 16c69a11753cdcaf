#include "data/layout.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "data/cursor.hpp"

namespace farside {

void fail_too_large() { fail(errc::count, "the count and datatype reach past 2^63 bytes. Check both."); }

footprint footprint::repeated(std::size_t count, std::int64_t stride) const {
    if (count == 0 || bytes == 0) return {};
    const auto times = static_cast<std::int64_t>(count);
    const std::int64_t last = checked_product(times - 1, stride);
    return {static_cast<std::size_t>(checked_product(times, static_cast<std::int64_t>(bytes))),
            checked_sum(low, std::min<std::int64_t>(last, 0)),
            checked_sum(high, std::max<std::int64_t>(last, 0))};
}

footprint footprint::shifted(std::int64_t distance) const {
    if (bytes == 0) return {};
    return {bytes, checked_sum(low, distance), checked_sum(high, distance)};
}

layout::layout(std::size_t bytes) : extent_{shape::contiguous(bytes).extent} {
    if (bytes > 0) pieces_.push_back({0, bytes});
}

layout& layout::repeat(std::size_t count, std::int64_t stride) {
    extent_ = extent_.repeated(count, stride);
    if (extent_.bytes == 0) return *this = layout{};
    if (count > 1 && !(is_one_piece() && try_repeat(pieces_.front(), count, stride))) {
        loops_.push_back({count, stride});
    }
    return *this;
}

layout& layout::shift(std::int64_t distance) {
    extent_ = extent_.shifted(distance);
    for (piece& each : pieces_) each.start += static_cast<std::uint64_t>(distance);
    rows_origin_ += static_cast<std::uint64_t>(distance);
    return *this;
}

layout& layout::append(const layout& part, std::int64_t offset, std::size_t count, std::int64_t stride) {
    const shape copies = shape::of(part, count, stride);
    const footprint added = copies.extent.shifted(offset);
    if (added.bytes == 0) return *this;
    if (extent_.bytes == 0) return (*this = part).repeat(count, stride).shift(offset);

    if (!loops_.empty() || is_listed()) unroll();
    extent_.add(added);
    cursor{static_cast<std::uint64_t>(offset), copies}.walk(added.bytes,
                                                            [&](const piece& next) { push(next); });
    return *this;
}

bool layout::suits_list(const footprint& extent, std::size_t rows, std::size_t all_lengths,
                        std::size_t pieces) {
    constexpr std::size_t most_rows_for_each_piece = 8;
    constexpr std::size_t longest_average_row = 256;
    return pieces > 1 && rows <= most_rows_for_each_piece * pieces &&
           extent.bytes <= longest_average_row * rows && all_lengths <= listed_row::most_bytes &&
           extent.span() <= listed_row::reach;
}

layout& layout::settle() {
    if (pieces_.size() < 2) return *this;
    footprint pass;
    std::size_t rows = 0;
    std::size_t all_lengths = 0;
    for (const piece& each : pieces_) {
        pass.add(shape::contiguous(each.block)
                     .extent.repeated(each.count, each.stride)
                     .shifted(static_cast<std::int64_t>(each.start)));
        rows += each.count;
        all_lengths |= each.block;
    }
    if (!suits_list(pass, rows, all_lengths, pieces_.size())) return *this;
    rows_origin_ = static_cast<std::uint64_t>(pass.low);
    rows_.reserve(rows);
    rows_bytes_ = pass.bytes;
    for (const piece& each : std::exchange(pieces_, {})) {
        for (std::size_t row = 0; row < each.count; ++row) {
            rows_.emplace_back(each.row(row) - rows_origin_, each.block);
        }
    }
    return *this;
}

// The number holds the index of every loop as a digit.
std::uint64_t layout::offset_of_pass(std::size_t pass, std::int64_t stride) const {
    std::uint64_t offset = 0;
    for (const loop& each : loops_) {
        offset += pass % each.count * static_cast<std::uint64_t>(each.stride);
        pass /= each.count;
    }
    return offset + pass * static_cast<std::uint64_t>(stride);
}

[[gnu::noinline]] void layout::unroll() {
    const layout rolled = std::exchange(*this, {});
    extent_ = rolled.extent_;
    cursor{0, shape::of(rolled, 1, 0)}.walk(extent_.bytes, [&](const piece& next) { push(next); });
}

shape shape::of(const layout& pattern, std::size_t count, std::int64_t stride) {
    const footprint extent = count == 1 ? pattern.extent() : pattern.extent().repeated(count, stride);
    if (extent.bytes == 0) return {};
    if (pattern.is_one_piece()) {
        piece whole = pattern.piece_at(0);
        if (try_repeat(whole, count, stride) && whole.count == 1) return {extent};
    }
    return {extent, &pattern, count, stride};
}

}  // namespace farside
