// How every rank hears from all others in O(log p) rounds. The ranks of a host first hear from each other,
// through shared memory. Then the first of each host, its leader, does the same with the other leaders, and
// passes the outcome on. Only leaders use the network.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/collectives.hpp"

namespace farside {

// One rank tells another what it knows so far, or waits to be told.
struct step {
    enum class phase : std::uint8_t { on_host, between_hosts, from_leader };
    static constexpr std::size_t phases = 3;

    bool tells;
    phase part;
    std::uint8_t round;
    int rank;
    const char* awaited = nullptr;  // As the words of a hold_up.
};

// No phase has more rounds.
constexpr std::size_t most_rounds(int ranks) { return std::bit_width(static_cast<unsigned>(ranks - 1)); }

// Both lists are in rank order.
std::vector<step> plan_steps(int own_rank, std::span<const int> on_host, std::span<const int> leaders);

// What a step carries. It is one word, so it arrives whole.
struct tidings {
    static constexpr unsigned number_bits = 22;
    static constexpr unsigned flag_bits = 32 - number_bits;
    static constexpr unsigned rank_shift = 8;

    std::uint32_t number : number_bits;  // Of the collective call.
    std::uint32_t flags : flag_bits;     // Those that any rank has raised.
    std::uint32_t failure;               // The error's code, and above it the rank; zero if there is none.

    static tidings of(std::uint64_t number, unsigned flags) {
        return {static_cast<std::uint32_t>(number) & ((1U << number_bits) - 1),
                flags & ((1U << flag_bits) - 1), 0};
    }
    // A rank that has lost a peer may have run ahead.
    bool is_as_late_as(tidings own) const { return ((number - own.number) & 1U << (number_bits - 1)) == 0; }
    void add(tidings heard) {
        flags |= heard.flags;
        failure = std::max(failure, heard.failure);
    }
    void add(int rank, const error& own) {
        failure = std::max(
            failure, static_cast<std::uint32_t>(rank) << rank_shift | static_cast<std::uint32_t>(own.code()));
    }
};

// Calls tell(step, word, whether the network has failed) and hear(step, what is known), which returns tidings
// that are as late. Returns the flags of all ranks, or throws on all if one has failed or is lost.
template <class Tell, class Hear>
unsigned take_steps(std::span<const step> steps, int own_rank, tidings known, std::optional<error> failure,
                    Tell tell, Hear hear) {
    if (failure) known.add(own_rank, *failure);
    bool has_lost = false;  // Then this rank waits no more, but still tells those who wait for it.
    for (const step& next : steps) {
        try {
            if (next.tells) {
                tell(next, std::bit_cast<std::uint64_t>(known), code_of(failure) == errc::network);
            } else if (!has_lost) {
                known.add(hear(next, known));
            }
        } catch (const error& loss) {
            if (!std::exchange(has_lost, true)) known.add(own_rank, failure.emplace(loss));
        }
    }
    if (known.failure != 0) [[unlikely]] {
        fail_together(failure, static_cast<errc>(known.failure % (1 << tidings::rank_shift)),
                      static_cast<int>(known.failure >> tidings::rank_shift));
    }
    return known.flags;
}

}  // namespace farside
