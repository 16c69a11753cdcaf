#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "base/memory.hpp"

namespace farside::shm {

// A position in an arena, which means the same to every process: a segment and an offset in it.
enum class place : std::uint64_t { nowhere = 0 };

inline constexpr unsigned place_offset_bits = 56;
inline constexpr std::size_t max_segments = 256;

constexpr place make_place(std::size_t segment, std::uint64_t offset) {
    return place{segment << place_offset_bits | offset};
}
constexpr std::size_t segment_of(place at) { return static_cast<std::uint64_t>(at) >> place_offset_bits; }
constexpr std::uint64_t offset_of(place at) {
    return static_cast<std::uint64_t>(at) & ((std::uint64_t{1} << place_offset_bits) - 1);
}
constexpr place operator+(place at, std::uint64_t bytes) {
    return place{static_cast<std::uint64_t>(at) + bytes};
}

// How another process finds an arena and tells that it found the right one.
struct arena_name {
    std::uint64_t process_id = 0;  // Random.
    std::int32_t pid = 0;
    std::int32_t descriptor = -1;

    std::string file_name() const;
    bool is_reachable() const;
    // False, and nothing, unless the owner is known to be gone. They take a few system calls.
    bool has_ended() const;
    std::optional<std::string> loss() const;
};

// The first bytes of an arena.
struct arena_header {
    static constexpr std::size_t first_segment_bytes = 32 * mib;

    struct extent {
        std::uint64_t file_offset;
        std::uint64_t bytes;
    };

    std::uint64_t process_id;
    std::array<extent, max_segments> segments;
};

// An arena, mapped into this process segment by segment. Segments stay mapped, so no address into one can
// dangle; the owner gives the memory back by punching holes.
class arena_view {
public:
    // Both throw if the arena cannot be reached, or is not the one named.
    explicit arena_view(const arena_name& neighbours);
    arena_view(const arena_name& name, int kept_file);

    template <class T = std::byte>
    T* resolve(place at) {
        // Pairs with the release in map_segment().
        std::byte* base = bases_[segment_of(at)].load(std::memory_order_acquire);
        if (base == nullptr) [[unlikely]] {
            base = map_segment(segment_of(at));
        }
        return reinterpret_cast<T*>(base + offset_of(at));
    }

    const arena_name& name() const { return name_; }
    arena_header& header() { return *resolve<arena_header>(make_place(0, 0)); }

private:
    std::byte* map_segment(std::size_t segment);
    int open_file() const;

    arena_name name_;
    int kept_file_;  // Negative if it is opened through /proc.
    std::mutex mapping_;
    std::array<std::atomic<std::byte*>, max_segments> bases_{};
};

}  // namespace farside::shm
