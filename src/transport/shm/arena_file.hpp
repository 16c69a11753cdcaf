// The anonymous file behind an arena.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "base/descriptor.hpp"
#include "transport/shm/arena_name.hpp"

namespace farside::shm {

// These three throw what has stopped them.
descriptor create_file(const arena_name& name, std::uint64_t bytes);
void grow_file(const descriptor& file, std::uint64_t bytes);
int required_number(const descriptor& file);

// Visits those parts of a mapping that may have been written to. Reading the rest would allocate it.
void for_each_touched(const descriptor& file, std::uint64_t file_offset, std::span<std::byte> mapped,
                      const std::function<void(std::span<std::byte>)>& visit);

}  // namespace farside::shm
