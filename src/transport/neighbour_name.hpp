// The part of the transports' contract that is about other processes of this host.
#pragma once

#include <cstdint>

namespace farside {

// It may be kept in shared memory, so that any neighbour can tell whether the process has ended.
struct neighbour_name {
    std::uint64_t process_id = 0;  // Random.
    std::uint64_t pid_namespace = 0;
    std::int32_t pid = 0;
    std::int32_t descriptor = -1;  // Of its shared memory.

    // False unless it is known to be gone. That takes a few system calls.
    bool has_ended() const;
};

}  // namespace farside
