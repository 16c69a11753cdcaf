#pragma once

#include <farside/operations.hpp>

#include "agent/action.hpp"

namespace farside::native {

// An operation in the engine's terms. `there` holds offsets from the region's first byte, and the others
// addresses.
struct transfer {
    action what;
    piece there;
    std::uint64_t reach = 0;  // From the first byte of `there` to its last.
    piece source;
    piece result;
    bool source_is_temporary = false;
};

// Whether two contiguous buffers share a byte. Strided ones may be woven into each other.
inline bool overlap(const piece& one, const piece& other) {
    return one.count == 1 && other.count == 1 && one.start < other.start + other.block &&
           other.start < one.start + one.block;
}

// Throws what is wrong with it, whatever the region. `put` is the region's kind of put. The source of one
// number stays in `asked`.
transfer translate(const detail::operation& asked, action put);

}  // namespace farside::native
