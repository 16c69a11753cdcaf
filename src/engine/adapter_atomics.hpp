// The atomics of a region that has asked for the adapter.
#pragma once

#include "engine/target.hpp"
#include "engine/team.hpp"

namespace farside {

// For a region of this process. Successive turns get different adapters, of those with the lowest latency.
// Throws unless the memory is aligned for them.
atomic_home choose_adapter(const team& members, std::uint64_t turn, const void* memory);

// Throws unless an adapter could do it, whether or not there is one.
void check_fits_adapter(action what, cursor there, std::size_t bytes);

// An origin's way to such a region, where the network has atomics. It leads through the owner's adapter also
// for the owner and its neighbours, unless that is coherent with their CPUs. Any thread may use it.
class adapter_atomics {
public:
    adapter_atomics(remote_peer& owner, const distant_region& region, const target& view);

    // It returns once they are done, so they need no order with anything else. Returns false if they were
    // refused.
    bool apply(action what, cursor there, std::size_t bytes, cursor source, cursor result) const;

private:
    region_id id_;
    requester* via_ = nullptr;  // Null if this CPU does them.
    std::uint64_t mapped_base_ = 0;
};

}  // namespace farside
