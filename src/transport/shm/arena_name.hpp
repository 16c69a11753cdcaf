#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace farside::shm {

// How another process finds an arena and tells that it found the right one.
struct arena_name {
    std::uint64_t process_id = 0;  // Random.
    std::uint64_t pid_namespace = 0;
    std::int32_t pid = 0;
    std::int32_t descriptor = -1;

    // For this process. It has no descriptor yet.
    static arena_name make();

    std::string file_name() const;
    std::string path() const;
    bool is_reachable() const;
    // False, and nothing, unless the owner is known to be gone. They take a few system calls.
    bool has_ended() const;
    std::optional<std::string> loss() const;
};

}  // namespace farside::shm
