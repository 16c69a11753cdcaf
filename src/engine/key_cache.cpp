#include "engine/key_cache.hpp"

namespace farside {

void key_cache::learn(region_id id, std::uint64_t offset, const key_question& asked,
                      const enrolment& answer) {
    // A stale handle must not make the link forget the region that has its id now. Windows start at zero.
    if (answer.size == 0 && !(asked.is_first && offset == 0)) return;
    known_region& region = regions_[id];
    auto& ranges = region.ranges;
    if (asked.is_first) {
        erase(region, ranges.begin(), ranges.end());
        region.asked = asked;
        region.asked.is_first = false;
        region.token = answer.token;
    }
    if (answer.size == 0) return;

    // Nobody recalls a range that has no key, so such ones may be in the way.
    const keyed_range* stale = region.range_at(answer.start);
    erase(region, ranges.lower_bound(stale != nullptr ? stale->range.start : answer.start),
          ranges.lower_bound(answer.start + answer.size));
    ranges[answer.start] = {{answer.start, answer.size}, answer.memory};
    if (answer.memory.key == memory_key::none) return;
    ranges_by_key_[answer.memory.key] = {id, answer.start};
    flush_word_ = answer.flush_word;
}

void key_cache::forget(memory_key recalled) {
    if (const auto place = ranges_by_key_.extract(recalled)) {
        regions_.at(place.mapped().first).ranges.erase(place.mapped().second);
    }
}

void key_cache::erase(known_region& region, range_iterator first, range_iterator last) {
    for (auto each = first; each != last; ++each) ranges_by_key_.erase(each->second.memory.key);
    region.ranges.erase(first, last);
}

}  // namespace farside
