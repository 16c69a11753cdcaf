#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "engine/region_set.hpp"

namespace farside {

// A window's counters of notifications. They lie in each rank's arena, apart from the window's memory.
class tallies {
public:
    // What replace() needs and may fail to get.
    struct fresh_set {
        shm::arena::block own;
        std::uint32_t count = 0;
        sparse_array<relaxed<std::uint32_t>> heard;
    };

    explicit tallies(region_set& regions) : regions_{regions} {}

    // Throws if the count is out of range.
    fresh_set prepare(std::int64_t count) const;
    // Between two barriers, with no notification on its way.
    void replace(fresh_set& fresh);

    // The first call for a remote rank takes a round trip.
    std::uint32_t count_at(int rank);
    // Both throw unless the counter exists. The first returns null if only requests reach it.
    tally* find(int rank, int index);
    tally& own(int index) { return *find(regions_.rank(), index); }

private:
    tally* map_distant(int rank, shm::place first);

    region_set& regions_;
    fresh_set set_;  // Its `heard` has the counts of remote ranks, plus 1.
    // The neighbours' counters that lie beyond their first segments. Null if they could not be mapped.
    std::map<int, std::shared_ptr<tally>> distant_;
    std::mutex distant_lock_;
};

}  // namespace farside
