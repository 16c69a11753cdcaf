#pragma once

#include <bitset>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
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
enum class obstacle : std::uint8_t {
    none,
    no_shared_memory,
    no_network_allowed,
    no_route,
    rdma_network,
    device_memory,
    after_finalize,
};

// Thrown on every rank of a group, with the same obstacle.
struct declined {
    obstacle cause;
    int witness = 0;      // The rank that knows most about it.
    std::string details;  // On that rank.
};

// Makes a collective step fail on every rank if it has failed on one. `own` is this rank's failure.
[[noreturn]] void fail_together(const std::optional<error>& own, errc others, int failed_rank);

template <class Report, class CodeOf>
void fail_if_any(const std::optional<error>& own, const std::vector<Report>& all, CodeOf code_of) {
    for (std::size_t rank = 0; rank < all.size(); ++rank) {
        if (const errc code = std::invoke(code_of, all[rank]); code != errc::none) {
            fail_together(own, code, static_cast<int>(rank));
        }
    }
}

// Takes a step unless one has failed already. Failing alone would leave the other ranks waiting.
template <class Step>
void attempt(std::optional<error>& failure, Step step) {
    try {
        if (!failure) step();
    } catch (const std::exception&) {
        failure = current_error();
    }
}

inline errc code_of(const std::optional<error>& failure) { return failure ? failure->code() : errc::none; }

// A member whose memory this process can map.
struct neighbour {
    int rank;
    peer* process;
};

// The processes that make windows or regions together. All of them make the same calls on it, in the same
// order.
class team {
public:
    // What serves them if Farside does not. With none, it takes TCP wherever it has nothing better.
    enum class fallback : bool { none, host };

    // Collective. Throws an error on all if their settings are wrong, and `declined` if they lack routes.
    team(collectives& together, const runtime::options& options, fallback otherwise = fallback::host);

    int rank() const { return rank_; }
    int size() const { return size_; }
    bool all_can_fence_host() const { return all_can_fence_host_; }
    bool any_is_concurrent() const { return any_is_concurrent_; }

    // In rank order, this process included. The second is for memory that must be shared whatever the
    // settings say, and throws unless that is everyone.
    std::span<const neighbour> neighbours() const { return uses_shm_ ? on_host_ : std::span{&self_, 1}; }
    std::span<const neighbour> all_as_neighbours() const;
    std::size_t index_among_neighbours() const { return uses_shm_ ? index_on_host_ : 0; }
    peer* neighbour_at(int rank) const;        // Null if it is remote.
    int rank_of(std::uint64_t process) const;  // As a hold_up names it. Negative if it is no member.
    bool has_network() const { return !remotes_.empty(); }
    remote_peer& remote(int rank) const { return *remotes_[static_cast<std::size_t>(rank)]; }
    // Those that reach from any member to any other.
    const std::string& transport_names() const { return transport_names_; }
    std::uint64_t next_turn() { return turns_++; }

    // Whether every neighbour is known to have mapped the segment of this process's arena.
    bool has_mapped(shm::place at) const { return mapped_by_all_[shm::segment_of(at)]; }
    void note_mapped(shm::place at) { mapped_by_all_.set(shm::segment_of(at)); }

private:
    void meet_neighbours(collectives& together, const std::vector<introduction>& all, bool may_do_without);
    // Where it has failed first. Only that rank, and others where it has, know the cause.
    struct setback {
        int rank;
        errc code;
        std::optional<error> own;
        bool has_started;
    };

    network_kind choose_network(collectives& together, const std::vector<introduction>& all,
                                fallback otherwise);
    std::optional<setback> meet_over(network_kind kind, collectives& together,
                                     const std::vector<introduction>& all);
    void reach_next(network& beyond, const std::vector<network_card>& cards,
                    const std::vector<introduction>& all);

    int rank_;
    int size_;
    bool all_can_fence_host_ = true;
    bool any_is_concurrent_ = false;
    bool spans_hosts_ = false;
    bool uses_shm_ = true;
    std::string transport_names_;
    neighbour self_{};
    std::vector<neighbour> on_host_;  // Empty if some cannot map each other.
    std::size_t index_on_host_ = 0;
    std::vector<remote_peer*> remotes_;
    std::uint64_t turns_ = 0;
    std::bitset<shm::max_segments> mapped_by_all_{1};
};

}  // namespace farside
