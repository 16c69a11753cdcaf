#pragma once

#include <atomic>

#include "engine/control_layout.hpp"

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
    shm::place data;     // Nowhere, unless it is allocated.
    shm::place control;  // Its words count each neighbour's pins.
    shm::place tallies;
    permissions allowed;
};

inline control_layout control_of_region(std::uint64_t size, std::size_t neighbours) {
    return {false, size, neighbours};
}

}  // namespace farside::native
