// The shared words with which the ranks of a window synchronize. Each rank has the same set.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/memory.hpp"
#include "engine/rounds.hpp"

namespace farside::words {

inline constexpr std::size_t per_line = cache_line / sizeof(std::uint64_t);

// Each of these two is followed by the time at which its first waiter began to wait, and by its name_plates.
inline constexpr std::size_t lock = 0;
inline constexpr std::size_t blanket = per_line;       // Only rank 0's is used, and only on one host.
inline constexpr std::size_t arrivals = 2 * per_line;  // The latest barrier that the rank has entered.
inline constexpr std::size_t awaited =
    arrivals + 1;  // The origin that its exposure epoch is stuck on, plus 1.

// How many counters of notifications it has, and their place in its arena.
inline constexpr std::size_t tally_count = arrivals + 2;
inline constexpr std::size_t tally_place = arrivals + 3;

// The waiter that checks on the many sharers of its lock, and when it last did.
inline constexpr std::size_t lookout = arrivals + 4;

constexpr std::size_t barrier_line(std::size_t round) { return (3 + round) * per_line; }

// Consecutive barriers use different words, since a rank may be one barrier ahead of another.
constexpr std::size_t barrier(const step& which, std::uint64_t number) {
    static_assert(2 * step::phases <= per_line);
    return barrier_line(which.round) + 2 * static_cast<std::size_t>(which.part) + number % 2;
}

// In a rank's count of completes, or as its claim: it has lost some of that epoch's operations.
inline constexpr std::uint64_t lost = std::uint64_t{1} << 63;

// How often a rank has posted to this one, and completed at it, modulo 256.
constexpr std::size_t posts_of(int rank, int ranks) {
    return barrier_line(most_rounds(ranks)) + 2 * static_cast<std::size_t>(rank);
}
constexpr std::size_t completes_of(int rank, int ranks) { return posts_of(rank, ranks) + 1; }

constexpr std::size_t count(int ranks) { return posts_of(ranks, ranks) + static_cast<std::size_t>(ranks); }

// Whether a remote rank holds this one's lock, or has a place in its queue. They count down from the end.
constexpr std::size_t claim_of(std::size_t rank, std::size_t word_count) { return word_count - 1 - rank; }

}  // namespace farside::words
