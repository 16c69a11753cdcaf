// The parts in which an arena is mapped.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/memory.hpp"

namespace farside::shm {

// A position in an arena, which means the same to every process: a segment and an offset in it.
enum class place : std::uint64_t { nowhere = 0 };

inline constexpr unsigned place_offset_bits = 50;
inline constexpr std::size_t max_segments = std::size_t{1} << (64 - place_offset_bits);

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

// The first bytes of an arena.
struct arena_header {
    static constexpr std::size_t first_segment_bytes = 32 * mib;

    struct extent {
        // Tells apart the segments that have had this index, and is zero while there is none. The owner
        // releases the rest by storing it.
        std::atomic<std::uint64_t> serial;
        std::uint64_t file_offset;
        std::uint64_t bytes;
        std::uint64_t owners_address;
    };

    std::uint64_t process_id;
    std::array<extent, max_segments> segments;
};

// A place in the arena of some process.
struct location {
    std::uint64_t process_id;
    place at;
};

// A segment of any arena, mapped into this process for as long as the object lives.
class segment {
public:
    // Throws if it cannot be mapped.
    segment(int file, std::uint64_t file_offset, std::size_t bytes, location start);
    segment(const segment&) = delete;
    segment& operator=(const segment&) = delete;
    ~segment();

    std::span<std::byte> bytes() const { return bytes_; }
    // Has these bytes outlast the mapping for a long while, as zeroes.
    void keep_readable(std::span<const std::byte> part) { kept_readable_ = part; }

    // Nothing, unless all the bytes lie in one mapped segment.
    static std::optional<location> find(const void* start, std::size_t bytes);

private:
    std::span<std::byte> bytes_;
    std::span<const std::byte> kept_readable_;
};

}  // namespace farside::shm
