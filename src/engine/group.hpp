#pragma once

#include <bitset>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.hpp"
#include "engine/runtime.hpp"

namespace farside {

// The one collective that Farside needs from its caller.
class collectives {
public:
    virtual int rank() const = 0;
    virtual int size() const = 0;

    template <class T>
    std::vector<T> gather(const T& mine) {
        static_assert(std::is_trivially_copyable_v<T>);
        std::vector<T> all(static_cast<std::size_t>(size()));
        all_gather(&mine, all.data(), sizeof mine);
        return all;
    }

protected:
    ~collectives() = default;
    virtual void all_gather(const void* mine, void* all, std::size_t bytes_each) = 0;
};

// Why Farside leaves a window to someone else.
enum class obstacle : std::uint8_t { none, several_hosts, no_route, device_memory, no_world };

// Thrown on every rank of a group, with the same obstacle.
struct declined {
    obstacle cause;
};

// The processes that make windows together. All of them make the same calls on it, in the same order.
class group {
public:
    // Collective. Throws `declined` unless all can reach each other.
    group(collectives& together, const runtime::options& options);

    int rank() const { return rank_; }
    int size() const { return static_cast<int>(members_.size()); }
    peer& member(int rank) const { return *members_[static_cast<std::size_t>(rank)]; }
    bool all_can_fence_host() const { return all_can_fence_host_; }
    bool any_is_concurrent() const { return any_is_concurrent_; }
    std::string_view transport_name() const { return member(rank_).line().declared().name; }

    // Whether every member is known to have mapped the segment of this process's arena.
    bool has_mapped(shm::place at) const { return mapped_by_all_[shm::segment_of(at)]; }
    void note_mapped(shm::place at) { mapped_by_all_.set(shm::segment_of(at)); }

private:
    int rank_;
    std::vector<peer*> members_;
    bool all_can_fence_host_ = true;
    bool any_is_concurrent_ = false;
    std::bitset<shm::max_segments> mapped_by_all_{1};
};

}  // namespace farside
