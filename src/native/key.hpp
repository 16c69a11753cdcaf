#pragma once

#include <farside/region.hpp>

#include "agent/exposure.hpp"
#include "transport/shm/segment.hpp"

namespace farside::native {

// Names a region for good. Its id is used again once it is gone, but its offsets are not: each region gets
// the next part of a 64-bit space, so the target's check of the range also refuses a stale key.
struct region_name {
    std::uint64_t start = 0;
    region_id id{};
};

// What a region_key holds.
struct key_fields {
    std::uint64_t start;
    std::uint64_t size;
    shm::place header;
    region_id id;
    rank owner;
    std::uint32_t counters;
    access_flags access;
    ordering order;
    atomic_home atomics;

    region_name name() const { return {start, id}; }
};

// The seal finds keys that are damaged, made up, or another group's.
region_key seal(const key_fields& fields, std::uint64_t group_secret);
key_fields unseal(const region_key& key, std::uint64_t group_secret);

permissions permissions_for(access_flags access);

[[noreturn]] void fail_stale();

}  // namespace farside::native
