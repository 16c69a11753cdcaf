#pragma once

#include <optional>
#include <string>

#include "transport/neighbour_name.hpp"

namespace farside::shm {

// How another process finds an arena and tells that it found the right one.
struct arena_name : neighbour_name {
    // For this process. It has no descriptor yet.
    static arena_name make();

    std::string file_name() const;
    std::string path() const;
    bool is_reachable() const;
    // Nothing, unless has_ended().
    std::optional<std::string> loss() const;
};

}  // namespace farside::shm
