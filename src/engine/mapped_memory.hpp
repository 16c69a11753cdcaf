#pragma once

#include <memory>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "engine/team.hpp"

namespace farside {

// Whose stripes guard some memory, and by which address (G2).
struct memory_home {
    std::uint64_t process_id = 0;
    std::uint64_t address = 0;
};

// That is this process, unless the memory lies in a neighbour's arena.
memory_home home_of(std::span<const std::byte> memory);
// The stripes of the byte at that address, for a region whose offsets are addresses. Any thread may use them.
atomic_domain domain_at(std::uint64_t address);

// What a set of regions uses of its neighbours' memory. All of it stays mapped while this lives.
class mapped_memory {
public:
    // Only a set that `visits` may resolve places in the course of its operations.
    mapped_memory(std::span<const neighbour> neighbours, bool visits);
    mapped_memory(const mapped_memory&) = delete;
    mapped_memory& operator=(const mapped_memory&) = delete;
    ~mapped_memory();

    // Throws if the memory cannot be mapped.
    std::byte* map(peer& owner, shm::place at);
    // For a neighbour's memory whose address the program gets, and so may protect, or have the host MPI
    // register. Both end with this object. The owner sees to its own when it frees it.
    void show(std::span<std::byte> part);
    // Throws errc::shared unless this process has met that one.
    peer& hold_peer(std::uint64_t process_id);

private:
    std::span<const neighbour> neighbours_;
    bool visits_;
    std::vector<std::shared_ptr<const void>> held_;
    std::set<std::pair<std::byte*, std::size_t>> shown_;
};

}  // namespace farside
