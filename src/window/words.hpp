// The shared words with which the ranks of a window synchronize. Each rank has the same set.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/memory.hpp"
#include "engine/rounds.hpp"

namespace farside::words {

inline constexpr std::size_t per_line = cache_line / sizeof(std::uint64_t);

// The rank_lock, the time since which its first writer has waited, and its holders.
inline constexpr std::size_t lock = 0;
inline constexpr std::size_t wanted_since = 1;
inline constexpr std::size_t name_plates = 2;
// Whether remote ranks wait for it or hold it, in which case neighbours must tell its owner of changes.
inline constexpr std::size_t remote_interest = 7;

// The host's phase_lock, and the time since which it has been closing. Only a leader's are used.
inline constexpr std::size_t phase = per_line;
inline constexpr std::size_t closing_since = phase + 1;
// How the leader learns that its host has become idle. See phase_relay.
inline constexpr std::size_t idle_watch = phase + 2;

// What the rank holds of the phase_lock, or waits for. A leader counts the hosts below it in the second.
inline constexpr std::size_t presence = 2 * per_line;
inline constexpr std::size_t presence_below = presence + 1;
// The shared locks that it holds, and the requests for a rank's lock that it has under way.
inline constexpr std::size_t engagements = presence + 2;

inline constexpr std::size_t arrivals = 3 * per_line;  // The latest barrier that the rank has entered.

// How many counters of notifications it has, and their place in its arena.
inline constexpr std::size_t tally_count = arrivals + 1;
inline constexpr std::size_t tally_place = arrivals + 2;

// Each of these is a rank plus 1, or zero.
inline constexpr std::size_t awaited = arrivals + 3;       // The origin that its exposure epoch is stuck on.
inline constexpr std::size_t holder_below = arrivals + 4;  // A leader below it whose host is in the phase.
// One that will never give up the lock, or leave the phase.
inline constexpr std::size_t lock_broken_by = arrivals + 5;
inline constexpr std::size_t phase_broken_by = arrivals + 6;

constexpr std::size_t barrier_line(std::size_t round) { return (4 + round) * per_line; }

// Consecutive barriers use different words, since a rank may be one barrier ahead of another.
constexpr std::size_t barrier(const step& which, std::uint64_t number) {
    static_assert(2 * step::phases <= per_line);
    return barrier_line(which.round) + 2 * static_cast<std::size_t>(which.part) + number % 2;
}

// In a rank's count of completes: it has lost some of that epoch's operations.
inline constexpr std::uint64_t lost = std::uint64_t{1} << 63;

// How often a rank has posted to this one, and completed at it, modulo 256.
constexpr std::size_t posts_of(int rank, int ranks) {
    return barrier_line(most_rounds(ranks)) + 2 * static_cast<std::size_t>(rank);
}
constexpr std::size_t completes_of(int rank, int ranks) { return posts_of(rank, ranks) + 1; }

constexpr std::size_t count(int ranks) { return posts_of(ranks, ranks); }

// The value of a word that names a rank, and the reverse, which is negative for none.
constexpr std::uint64_t naming(int rank) { return static_cast<std::uint64_t>(rank) + 1; }
constexpr int rank_in(std::uint64_t value) { return static_cast<int>(value) - 1; }

}  // namespace farside::words
