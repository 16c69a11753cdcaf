#pragma once

#include <cstdint>

#include "engine/region_set.hpp"
#include "window/epoch_lock.hpp"
#include "window/words.hpp"

namespace farside {

inline epoch_lock lock_of(const region_set& regions, int rank) {
    return epoch_lock{&regions[rank].words[words::lock], regions.rank()};
}
inline blanket_lock blanket_of(const region_set& regions) {
    return blanket_lock{&regions[0].words[words::blanket], regions.rank()};
}

// What lock_all holds: a share of every neighbour's lock, and of each remote rank's from its first use.
//
// It lets a waiting writer go first, or pollers that overlap would starve it. But the writer may be waiting
// for a holder who waits for this rank, so it is passed after as long again as it has already waited.
// Likewise this keeps the shares it has while it waits for the next, but a rank that nests exclusive locks
// may need one of them, so it lets go after a time that doubles. Both times grow until they outlast any
// holder.
class shares {
public:
    shares(region_set& regions, progress& waiting) : regions_{regions}, progress_{waiting} {}

    void take();
    // Completes the operations under the shares, and gives those up.
    void give_up();
    bool are_wanted() const;  // By a rank that waits for an exclusive lock.

private:
    enum class held : std::uint8_t { none, blanket, each_rank };

    template <class Done, class Patience>
    bool wait_a_while(Done done, Patience patience_ns);
    template <class Lock, class Done>
    void defer_to_writer(const Lock& wanted, Done is_served);
    void take_each_rank();
    void give_up_remote();

    region_set& regions_;
    progress& progress_;
    held held_ = held::none;
};

}  // namespace farside
