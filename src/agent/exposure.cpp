#include "agent/exposure.hpp"

#include <algorithm>

#include "base/handle_table.hpp"

namespace farside {
namespace {

constinit handle_table<const exposure, 1 << 18> exposures;

// Visits contiguous parts whose elements all start in one range, with the region as it is for each.
template <class Visit>
void for_each_home(const exposure::parts& region, const piece& there, std::size_t element_size, Visit visit) {
    for (std::size_t row = 0; row < there.count; ++row) {
        for (std::uint64_t at = there.row(row), end = at + there.block; at < end;) {
            const offset_range range = region.map->range_at(at);
            // It may have been detached since it was checked.
            const std::uint64_t left = range.holds(at, 1) ? range.start + range.size - at : end - at;
            const std::size_t bytes = std::min(end - at, round_up(left, element_size));
            visit(local_region{region.memory.base, region.map->domain_at(at)}, piece{at, bytes});
            at += bytes;
        }
    }
}

}  // namespace

exposure::exposure(const parts& shown)
    : parts_{shown},
      executable_{shown.atomics.uses_locks() ? shown.allowed : shown.allowed.without_atomics()},
      key_{exposures.insert(this, "windows or regions")} {}

exposure::~exposure() { hide(); }

void exposure::hide() {
    if (!std::exchange(is_hidden_, true)) exposures.erase(static_cast<std::uint32_t>(key_));
}

void exposure::perform_at_homes(action what, const piece& there, const std::byte* source,
                                std::byte* result) const {
    stripe_holder holder;
    std::size_t done = 0;
    for_each_home(parts_, there, what.item.size(), [&](const local_region& home, const piece& part) {
        // One of the two may be null.
        perform(holder, home, what, part.start, part.block, pointer_to(address_of(source) + done),
                pointer_to(address_of(result) + done));
        done += part.block;
    });
}

void exposure::perform_at_homes(action what, const piece& there, cursor& source, cursor& result) const {
    stripe_holder holder;
    for_each_home(parts_, there, what.item.size(), [&](const local_region& home, const piece& part) {
        perform(holder, home, what, part, source, result);
    });
}

const exposure* exposure::find(region_id key) { return exposures.find(static_cast<std::uint32_t>(key)); }

}  // namespace farside
