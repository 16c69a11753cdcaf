#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/long_wait.hpp"
#include "engine/rounds.hpp"
#include "engine/runtime.hpp"

namespace farside {

// Why Farside leaves a window to someone else.
enum class obstacle : std::uint8_t {
    none,
    no_shared_memory,
    no_network_allowed,
    no_route,
    rdma_network,
    device_memory,
    after_finalize,
    limit,  // Of the system's, which this window would pass.
};

// Thrown on every rank of a group, with the same obstacle.
struct declined {
    obstacle cause;
    int witness = 0;      // The rank that knows most about it.
    std::string details;  // On that rank.
};

// Collective. What all should throw if any has failed to make or map shared memory.
std::optional<declined> first_refusal(collectives& together, const std::optional<error>& own);

// A member whose memory this process can map.
struct neighbour {
    int rank;
    peer* process;

    void check_is_there() const;  // Throws if it has ended.
};

// The processes that make windows or regions together. All of them make the same calls on it, in the same
// order.
class team {
public:
    // What serves them if Farside does not. With none, it takes TCP wherever it has nothing better.
    enum class fallback : bool { none, host };

    // Collective. Throws an error on all if their settings are wrong, and `declined` if they lack routes.
    team(collectives& together, const runtime::options& options, fallback otherwise = fallback::host);
    team(const team&) = delete;
    team& operator=(const team&) = delete;
    ~team();

    int rank() const { return rank_; }
    int size() const { return size_; }
    bool all_can_fence_host() const { return all_can_fence_host_; }
    bool any_is_concurrent() const { return any_is_concurrent_; }

    // In rank order, this process included. The second is for memory that must be shared whatever the
    // settings say, and throws unless that is everyone.
    std::span<const neighbour> neighbours() const { return uses_shm_ ? on_host_ : std::span{&self_, 1}; }
    std::span<const neighbour> all_as_neighbours() const;
    // Those whose memory this process has mapped, which both of those are among.
    std::span<const neighbour> on_host() const { return on_host_; }
    std::size_t index_among_neighbours() const { return uses_shm_ ? index_on_host_ : 0; }
    peer& self() const { return *self_.process; }
    peer* neighbour_at(int rank) const;        // Null if it is remote.
    int rank_of(std::uint64_t process) const;  // As a hold_up names it. Negative if it is no member.
    bool has_network() const { return !remotes_.empty(); }
    remote_peer& remote(int rank) const { return *remotes_[static_cast<std::size_t>(rank)]; }
    // Those that reach from any member to any other.
    const std::string& transport_names() const { return transport_names_; }
    std::uint64_t next_turn() { return turns_++; }
    // What all ranks call the region of the next turn, and no other.
    std::uint64_t next_name() const { return name_ + turns_; }
    // The leaders of the hosts form a tree under rank 0. This is the one above this host's, or negative.
    int parent_leader() const { return parent_leader_; }
    // This rank's, in a collective call. It is connected to those that it tells.
    std::span<const step> steps() const { return steps_; }

    // Repeated, it throws within the time-out if the rank is lost.
    void check_is_there(int rank) const;
    // Waits for something that the rank does. Throws if it is lost, or if `also_check` does now and then.
    // `words` are as in a hold_up.
    template <class Done, class Check = void (*)()>
    void await(
        int rank, const char* words, Done done, Check also_check = [] {}) const {
        long_wait pace;
        runtime::get().waiting().wait_until(
            done,
            [&](std::uint64_t /*round*/) {
                if (!pace.check_is_due()) return;
                also_check();
                check_is_there(rank);
            },
            [&] {
                return hold_up{words, rank};
            });
    }
    // The same for the tidings of a step, which come in that word.
    template <class Check>
    tidings hear(const step& next, const std::atomic<std::uint64_t>& word, tidings known,
                 Check also_check) const {
        tidings heard{};
        const auto has_come = [&] {
            // Pairs with the release of whoever tells, or of the executor on its behalf.
            heard = std::bit_cast<tidings>(word.load(std::memory_order_acquire));
            return heard.is_as_late_as(known);
        };
        await(next.rank, next.awaited, has_come, also_check);
        return heard;
    }

private:
    void meet_neighbours(collectives& together, const std::vector<introduction>& all, bool may_do_without);
    void plan_steps(const std::vector<introduction>& all);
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
    void try_routes(network& beyond, const std::vector<network_card>& cards,
                    const std::vector<introduction>& all);

    int rank_;
    int size_;
    bool all_can_fence_host_ = true;
    bool any_is_concurrent_ = false;
    bool spans_hosts_ = false;
    bool uses_shm_ = true;
    std::string transport_names_;
    neighbour self_{};
    std::vector<neighbour> on_host_;  // Only this process, if some cannot map each other.
    declined no_sharing_{};           // Why, then.
    std::size_t index_on_host_ = 0;
    std::vector<std::shared_ptr<peer>> met_;  // What the lists of neighbours point to.
    std::vector<std::shared_ptr<remote_peer>> remotes_;
    std::vector<step> steps_;
    int parent_leader_ = -1;
    std::uint64_t name_ = 0;
    std::uint64_t turns_ = 0;
};

}  // namespace farside
