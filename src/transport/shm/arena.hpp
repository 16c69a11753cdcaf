#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/fence.hpp"
#include "transport/shm/arena_view.hpp"
#include "transport/shm/fork_copy.hpp"

namespace farside::shm {

// The memory that this process lets its neighbours map. It is one anonymous file, which vanishes with the
// last process that uses it. Free memory is kept zeroed, and a segment that is all free is given up.
class arena {
public:
    // The program sees all but the first, and may protect their pages. A forked child gets a copy of the last
    // two, since a host MPI takes those from the heap.
    enum class purpose : std::uint8_t {
        bookkeeping,
        region,
        lone_region,  // Of a group that has no other member on this host.
        heap,         // The program frees it itself.
    };

    struct releaser {
        void operator()(std::byte* block) const { instance().release(block); }
    };
    using block = std::unique_ptr<std::byte, releaser>;

    arena();
    static arena& instance();

    // Throws if this host could never provide that much.
    static void check_size(std::size_t bytes, std::size_t alignment);
    // `alignment` is a power of two. Every block starts on a cache line of its own, and one that is aligned
    // to pages shares none.
    block allocate(std::size_t bytes, std::size_t alignment = cache_line, purpose use = purpose::bookkeeping);
    // Returns false unless `start` is the start of a block in use, for that purpose if one is given.
    bool release(void* start, std::optional<purpose> use = std::nullopt);

    // Gives the whole pages of a block that stays in use back to the system. They read as zeroes.
    static void discard(std::span<std::byte> bytes);

    // Nowhere, unless all the bytes are in this arena.
    place locate(const void* start, std::size_t bytes) const;
    arena_view& view() { return view_; }
    const descriptor& file() const { return *file_; }

private:
    // Free memory is kept apart by what may take it.
    enum class pool : std::uint8_t {
        reserve,  // Of the first segment, for bookkeeping. A neighbour cannot do without mapping that.
        first,    // The rest of that segment.
        small,    // Later segments. A small block beside a large one would keep all its address space in use.
        large,
    };
    static constexpr std::size_t pool_count = 4;

    struct used_block {
        std::size_t bytes;
        purpose use;
        pool from;
    };
    struct free_run {
        std::size_t bytes;
        std::size_t resident;  // How many of them may take memory.
        pool in;
    };
    using run_map = std::map<std::uint64_t, free_run>;
    struct own_segment {
        std::size_t index;
        std::shared_ptr<segment> mapped;
    };

    explicit arena(arena_name name);
    pool choose_pool(std::size_t padded, purpose use) const;
    bool has_room(pool in, std::size_t bytes) const;
    std::uint64_t take(pool from, std::size_t bytes, std::size_t alignment);
    std::uint64_t grow(std::size_t bytes);  // Returns the new segment's address.
    std::uint64_t free_file_offset(std::size_t bytes) const;
    void retire(std::uint64_t address);
    bool is_empty_segment(std::uint64_t address) const;
    void retire_if_empty(std::uint64_t address);
    std::uint64_t file_offset_of(const void* address) const;
    void clear(std::span<std::byte> bytes) const;
    void add_run(std::uint64_t address, free_run run);
    free_run remove_run(run_map::iterator run);

    void prepare_fork();
    void resume_in_parent();
    void resume_in_child();
    std::vector<file_pages> pages_to_copy() const;

    std::shared_ptr<descriptor> file_;
    arena_view view_;
    std::mutex lock_;
    std::uint64_t file_bytes_ = arena_header::first_segment_bytes;
    std::uint64_t last_serial_ = 0;
    std::map<std::uint64_t, own_segment> later_segments_;  // By address.
    relaxed<bool> has_later_segments_;
    std::uint64_t last_emptied_ = 0;
    run_map free_by_address_;
    std::array<std::set<std::pair<std::size_t, std::uint64_t>>, pool_count> free_by_size_;
    std::unordered_map<std::uint64_t, used_block> in_use_;
    std::size_t resident_free_bytes_ = 0;
    bool has_given_back_ = false;
    int returns_ = 0;                          // Allocations that have had to follow that.
    std::vector<file_pages> copied_by_child_;  // These two last for one fork.
    std::optional<fork_latch> latch_;
};

}  // namespace farside::shm
