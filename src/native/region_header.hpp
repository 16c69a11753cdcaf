#pragma once

#include <atomic>

#include "agent/exposure.hpp"
#include "transport/shm/segment.hpp"

namespace farside::native {

// What neighbours read of a region, in its owner's arena. Headers are used again, but for nothing else, so a
// stale key still leads to one.
//
// A neighbour stores into an allocated region with no lock, and may be doing so as it is destroyed. So the
// memory is not used again while anyone holds a handle. The caller's own memory cannot be kept back like
// that, and a neighbour pins the region instead, for as long as it copies directly.
struct alignas(cache_line) region_header {
    // Zero once it is destroyed. It is stored before the holders and pins are read, and they are raised
    // before it is read: one side sees the other.
    std::atomic<std::uint64_t> start;
    std::atomic<std::uint64_t> holders;

    std::uint64_t address;
    shm::place data;  // Nowhere, unless it is allocated.
    shm::place pins;  // A count for each neighbour.
    shm::place tallies;
    permissions allowed;
};

}  // namespace farside::native
