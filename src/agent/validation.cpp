#include "agent/validation.hpp"

namespace farside {
namespace {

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

}  // namespace

bool is_valid(action what, const piece& there) {
    if (there.bytes() == 0) return false;
    switch (what.code) {
        case opcode::put:
        case opcode::strong_put: return what.op == reduction::replace && what.item == element{};
        case opcode::get: return what.op == reduction::no_op && what.item == element{};
        case opcode::accumulate: return what.writes() && is_valid_atomic(what, there);
        case opcode::fetch_accumulate:
        case opcode::compare_swap: return is_valid_atomic(what, there);
        case opcode::list_ranges: return what.op == reduction::no_op && there.count == 1;
        case opcode::notify:
        case opcode::guard: return what.op == reduction::no_op && there.bytes() == 1;
        case opcode::deliver: return what.op == reduction::replace && there.count == 1;
        case opcode::enrol:
            return what.op == reduction::replace && there.count == 1 && there.block == sizeof(enrolment);
        case opcode::notice:
            return what.op == reduction::replace && there.count == 1 && there.block == sizeof(notice);
        case opcode::signal:
        case opcode::call:
            return what.op == reduction::replace && there.count == 1 && there.block == word_bytes;
    }
    return false;
}

std::optional<offset_range> hull_if_valid(action what, const row_list& there) {
    if (what.code == opcode::strong_put || what.code > opcode::fetch_accumulate) {
        return std::nullopt;
    }
    const std::size_t item = what.item.size();
    std::int64_t low = INT64_MAX;
    std::int64_t high = INT64_MIN;
    std::size_t total = 0;
    std::size_t all_bits = 0;
    row_list{0, there.rows}.for_each([&](std::uint64_t offset, std::size_t length, std::size_t /*before*/) {
        low = std::min(low, static_cast<std::int64_t>(offset));
        high = std::max(high, static_cast<std::int64_t>(offset + length));
        total += length;
        all_bits |= length;
    });
    bool has_whole_items = all_bits % item == 0;
    if (!std::has_single_bit(item)) {
        has_whole_items = true;
        there.for_each([&](std::uint64_t /*offset*/, std::size_t length, std::size_t /*before*/) {
            has_whole_items &= length % item == 0;
        });
    }
    if (total != there.bytes() || !has_whole_items) return std::nullopt;
    return offset_range{there.origin + static_cast<std::uint64_t>(low),
                        static_cast<std::uint64_t>(high - low)};
}

}  // namespace farside
