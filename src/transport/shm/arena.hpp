#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>

#include "transport/shm/arena_view.hpp"

namespace farside::shm {

// The memory that this process lets its neighbours map. It is one anonymous file, which vanishes with the
// last process that uses it. Free memory is kept zeroed.
class arena {
public:
    struct releaser {
        void operator()(std::byte* block) const { instance().release(block); }
    };
    using block = std::unique_ptr<std::byte, releaser>;

    arena();
    static arena& instance() { return immortal<arena>(); }

    // `alignment` is a power of two. Every block starts on a cache line of its own.
    block allocate(std::size_t bytes, std::size_t alignment = cache_line);
    // Returns false if `start` is not the start of a block in use.
    bool release(void* start);

    // Gives the whole pages of a block that stays in use back to the system. They read as zeroes.
    static void discard(std::span<std::byte> bytes);

    // Nowhere, unless all the bytes are in this arena.
    place locate(const void* start, std::size_t bytes);
    arena_view& view() { return view_; }

private:
    struct free_run {
        std::size_t bytes;
        std::size_t resident;  // How many of them may take memory.
    };
    using run_map = std::map<std::uint64_t, free_run>;

    void grow(std::size_t least_bytes);
    void clear_touched(std::uint64_t from, std::uint64_t to);
    void add_run(std::uint64_t address, free_run run);
    free_run remove_run(run_map::iterator run);

    arena_view view_;
    std::mutex lock_;
    std::atomic<std::size_t> segment_count_{1};
    std::uint64_t file_bytes_ = arena_header::first_segment_bytes;
    run_map free_by_address_;
    std::set<std::pair<std::size_t, std::uint64_t>> free_by_size_;
    std::unordered_map<std::uint64_t, std::size_t> in_use_;
    std::size_t resident_free_bytes_ = 0;
    bool has_given_back_ = false;
    int returns_ = 0;  // Allocations that have had to follow that.
};

}  // namespace farside::shm
