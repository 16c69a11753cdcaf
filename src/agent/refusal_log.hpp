#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "agent/verdict.hpp"
#include "base/locks.hpp"

namespace farside {

// What the target of one link has refused, by request and by region. Any thread may call it. It has a lock of
// its own, so that asking never waits for a thread that is waiting on the link.
class refusal_log {
public:
    void note(verdict outcome, std::uint64_t request);
    bool has_any_in(std::uint64_t first_request, std::uint64_t last_request) const;

    // Whether the region has had one since it last asked.
    bool take(region_id region) { return has_untaken_.get() && take_now(region); }
    // If a verdict cannot name all its regions, it counts for each that is watched, so that none is missed.
    void watch(region_id region);
    void forget(region_id region);

private:
    [[gnu::cold]] bool take_now(region_id region);

    relaxed<bool> has_untaken_;
    mutable spin_lock lock_;
    std::vector<region_id> untaken_;
    std::vector<region_id> watched_;
    std::vector<std::pair<std::uint64_t, std::uint64_t>> runs_;  // Of requests, in order.
    relaxed<bool> has_runs_;
};

}  // namespace farside
