#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "agent/exposure.hpp"
#include "engine/team.hpp"

namespace farside {

// All that an origin on another host needs to know of a region.
struct region_outline {
    std::uint64_t size = 0;
    std::uint64_t unit = 1;
    region_id key{};
    atomic_home atomics;
    std::uint16_t unused = 0;
};

// What neighbours need to know.
struct alignas(cache_line) region_card {
    region_outline outline;
    std::uint64_t address = 0;
    shm::place data = shm::place::nowhere;
    shm::place control = shm::place::nowhere;
    std::uint64_t home = 0;  // The process whose stripes guard it.
    std::uint32_t skew = 0;  // As in its atomic_domain.
    bool is_private = false;
};
static_assert(sizeof(region_card) == cache_line);

// How the ranks of a team learn of each other's regions, at a cost that does not grow with the remote ones.
// Neighbours read each other's cards in shared memory. Between hosts it only becomes known which fields of
// the outlines differ, and an origin asks for those when it first uses a region.
class directory {
public:
    static constexpr unsigned flag_bits = 7;

    // What exchange() has found.
    struct consensus {
        unsigned flags = 0;      // Those that any rank has raised.
        unsigned differing = 0;  // A bit for each word of the outlines.
    };
    // Lets remote origins ask for an outline while it lives.
    using listing = std::shared_ptr<void>;

    // Collective. It throws as a team does.
    directory(collectives& together, const runtime::options& options);
    directory(const directory&) = delete;
    directory& operator=(const directory&) = delete;
    ~directory();

    team& members() { return members_; }

    // Collective, and throws on all if any has a failure. The cards can be read until the next call.
    consensus exchange(const region_card& own, unsigned flags, std::optional<error> failure);
    const region_card& card_of(int rank) const { return cards_in(board_of(rank))[number_ % 2]; }
    // Collective, and slow. Some rank must be a candidate.
    int lowest_rank_with(bool is_candidate);

    // `turn` tells the team's regions apart. Any thread may call these.
    listing list(std::uint64_t turn, const region_outline& own) const;
    region_outline look_up(int rank, std::uint64_t turn, const region_outline& own, unsigned differing) const;

private:
    // A board is a rank's two cards, and then two lines for each step that it may hear. Consecutive calls
    // take turns in both, since a rank may be one call ahead of another.
    static region_card* cards_in(std::byte* board) { return reinterpret_cast<region_card*>(board); }
    static std::atomic<std::uint64_t>* words_in(std::byte* board) {
        return reinterpret_cast<std::atomic<std::uint64_t>*>(cards_in(board) + 2);
    }
    unsigned spread(const region_outline& own, unsigned flags, std::optional<error> failure);
    std::size_t first_word_of(const step& which) const;
    std::byte* board_of(int rank) const;
    void tell(const step& next, std::span<const std::uint64_t> message, bool on_every_rail) const;
    void check_deliveries() const;

    team members_;
    shm::arena::block own_board_;
    std::unique_ptr<exposure> exposure_;
    std::vector<std::shared_ptr<std::byte>> boards_;  // As the team lists those on this host.
    std::vector<region_id> keys_;                     // Of all boards, if the team has a network.
    std::uint64_t number_ = 0;
    std::optional<error> loss_;  // After one, the ranks may be out of step, so every later call fails.
};

}  // namespace farside
