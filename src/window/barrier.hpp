#pragma once

#include <cstdint>
#include <optional>

#include "engine/region_set.hpp"

namespace farside {

// The barrier of a window's collective calls. It spreads any rank's failure, so that all of them throw.
class barrier {
public:
    barrier(region_set& regions, progress& waiting) : regions_{regions}, progress_{waiting} {}

    // Returns whether any rank has raised its flag. A lost rank is a failure.
    bool pass(std::optional<error> failure, bool flag = false);

    // For a rank that has failed while holding what another may need before it can get here. Waits until all
    // have arrived, and returns false if blocks_another() comes true first. The call then does not count.
    template <class BlocksAnother>
    bool await_the_others(BlocksAnother blocks_another) {
        note_arrival(number_ + 1);
        progress_.wait_until([&] { return all_have_arrived() || blocks_another(); });
        if (all_have_arrived()) return true;
        note_arrival(number_);
        return false;
    }

private:
    void note_arrival(std::uint64_t number) const;
    bool all_have_arrived() const;

    region_set& regions_;
    progress& progress_;
    std::uint64_t number_ = 0;
};

}  // namespace farside
