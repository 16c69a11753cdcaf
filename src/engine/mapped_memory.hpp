#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/team.hpp"

namespace farside {

// Whose stripes guard some memory, and by which address (G2).
struct memory_home {
    std::uint64_t process_id = 0;
    std::uint64_t address = 0;
};

// That is this process, unless the memory is part of a neighbour's region.
memory_home home_of(std::span<const std::byte> memory);

// What a set of regions uses of its neighbours' memory. All of it stays mapped while this lives.
class mapped_memory {
public:
    explicit mapped_memory(std::span<const neighbour> neighbours);
    mapped_memory(const mapped_memory&) = delete;
    mapped_memory& operator=(const mapped_memory&) = delete;
    ~mapped_memory();

    // These throw if the memory cannot be mapped. The second is for what the program may see, and so protect.
    std::byte* map(peer& owner, shm::place at);
    std::byte* map_data(peer& owner, shm::place at, std::size_t bytes);
    // Throws unless this process has met that one.
    peer& hold_peer(std::uint64_t process_id);
    // For a rank's part of a block that lies in another's arena.
    void note_home(std::span<const std::byte> part, memory_home home);

private:
    std::span<const neighbour> neighbours_;
    std::vector<std::shared_ptr<const void>> held_;
    std::vector<std::span<std::byte>> protectable_;
    std::vector<std::uint64_t> noted_parts_;
};

}  // namespace farside
