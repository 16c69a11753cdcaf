#include "data/layout.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "data/cursor.hpp"

namespace farside {
namespace {

// Pieces are quicker to walk than sections, so a part is unrolled while the whole stays this small.
constexpr std::size_t most_unrolled_pieces = 4096;
// That many take about the memory of a section.
constexpr std::size_t few_pieces = 16;

}  // namespace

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
    if (distance == 0) return *this;
    extent_ = extent_.shifted(distance);
    for (piece& each : pieces_) each.start += static_cast<std::uint64_t>(distance);
    for (section& each : sections_) each.offset += static_cast<std::uint64_t>(distance);
    rows_origin_ += static_cast<std::uint64_t>(distance);
    return *this;
}

layout& layout::append(const layout& part, std::int64_t offset, std::size_t count, std::int64_t stride) {
    const footprint added = part.extent_.repeated(count, stride).shifted(offset);
    if (added.bytes == 0) return *this;
    if (extent_.bytes == 0) return (*this = part).repeat(count, stride).shift(offset);

    if (!loops_.empty() || is_listed()) unrolled_pieces(1, 0) <= most_unrolled_pieces ? unroll() : nest();
    const std::size_t more = part.unrolled_pieces(count, stride);
    const std::size_t room = most_unrolled_pieces - std::min(pieces_.size(), most_unrolled_pieces);
    if (!is_nested() && more > std::max(room, few_pieces)) nest();
    const auto start = static_cast<std::uint64_t>(offset);
    is_nested() ? add_sections(part, start, count, stride) : add_pieces(part, start, count, stride);
    extent_.add(added);
    return *this;
}

// At most, for that many copies.
std::size_t layout::unrolled_pieces(std::size_t count, std::int64_t stride) const {
    if (is_nested()) return SIZE_MAX;
    if (piece whole; is_one_piece() && try_repeat(whole = pieces_.front(), count, stride)) return 1;
    return piece_count() * passes() * count;
}

void layout::add_pieces(const layout& part, std::uint64_t offset, std::size_t count, std::int64_t stride) {
    const shape copies = shape::of(part, count, stride);
    cursor{offset, copies}.walk(copies.extent.bytes, [&](const piece& next) { push(next); });
}

void layout::add_sections(const layout& part, std::uint64_t offset, std::size_t count, std::int64_t stride) {
    // Each level beyond this at least doubles the bytes, which bounds every recursion over sections.
    constexpr std::size_t most_plain_levels = 16;
    if (part.depth_ >= most_plain_levels && count == 1 && part.loops_.empty()) {
        for (const section& each : part.sections_) {
            add_section(each.part, offset + each.offset, each.count, each.stride);
        }
        return;
    }
    const auto start = static_cast<std::int64_t>(offset);
    if (part.unrolled_pieces(count, stride) <= few_pieces) {
        const section& last = sections_.back();
        const bool is_open = last.part.use_count() == 1 && last.offset == 0 && last.count == 1 &&
                             !last.part->pieces_.empty() && last.part->loops_.empty();
        if (!is_open) add_section(std::make_shared<layout>(), 0, 1, 0);
        sections_.back().part->append(part, start, count, stride);
        return;
    }
    auto kept = std::make_shared<layout>(part);
    kept->settle();
    // A part that is used again is kept once, also with a header in between.
    for (const section& recent : std::span{sections_}.last(std::min<std::size_t>(sections_.size(), 2))) {
        if (*recent.part == *kept) kept = recent.part;
    }
    add_section(std::move(kept), offset, count, stride);
}

void layout::add_section(std::shared_ptr<layout> part, std::uint64_t offset, std::size_t count,
                         std::int64_t stride) {
    depth_ = std::max(depth_, part->depth_ + 1);
    sections_.push_back({std::move(part), offset, count, stride, is_nested() ? pass_bytes() : 0});
}

// Makes all of it the first section.
void layout::nest() {
    auto first = std::make_shared<layout>(std::exchange(*this, {}));
    extent_ = first->settle().extent_;
    add_section(std::move(first), 0, 1, 0);
}

bool layout::section::operator==(const section& other) const {
    return offset == other.offset && count == other.count && stride == other.stride &&
           (part == other.part || *part == *other.part);
}

// Of a nested layout.
std::size_t layout::pass_bytes() const {
    const section& last = sections_.back();
    return last.bytes_before + last.count * last.part->extent_.bytes;
}

layout::leaf layout::leaf_at(std::size_t byte, std::int64_t stride) const {
    leaf found{this, 0, 0, stride};
    while (found.part->is_nested()) {
        const layout& outer = *found.part;
        const std::uint64_t pass_offset = outer.offset_of_pass(byte / outer.pass_bytes(), found.stride);
        byte %= outer.pass_bytes();
        const section& inner =
            *std::prev(std::ranges::upper_bound(outer.sections_, byte, {}, &section::bytes_before));
        byte -= inner.bytes_before;
        found = {inner.part.get(), found.offset + pass_offset + inner.offset, inner.count, inner.stride};
    }
    return found;
}

std::size_t layout::passes() const {
    std::size_t all = 1;
    for (const loop& each : loops_) all *= each.count;
    return all;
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
    add_pieces(rolled, 0, 1, 0);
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
