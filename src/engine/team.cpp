#include "engine/team.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/machine.hpp"

namespace farside {
namespace {

std::vector<introduction> introduce_all(collectives& together, const runtime::options& options) {
    introduction own;
    std::optional<error> failure;
    attempt(failure, settings::get);
    own.failure = code_of(failure);
    std::optional<error> no_start = failure;
    attempt(no_start, [&] { own = runtime::start(options).self(); });

    std::vector<introduction> all = together.gather(own);
    fail_if_any(failure, all, &introduction::failure);
    if (std::any_of(all.begin(), all.end(), [](const introduction& who) { return who.host == 0; })) {
        throw declined{obstacle::no_shared_memory};
    }
    for (std::size_t rank = 1; rank < all.size(); ++rank) {
        const hostility& first = all[0].transports.hostile;
        if (const hostility& other = all[rank].transports.hostile;
            other.is_on != first.is_on || other.traits != first.traits) {
            fail(errc::argument,
                 "FARSIDE_HOSTILE is {} on rank 0 and {} on rank {}. Give all ranks the same.",
                 first.to_string(), other.to_string(), rank);
        }
        if (all[rank].transports.shm == all[0].transports.shm &&
            all[rank].transports.tcp == all[0].transports.tcp) {
            continue;
        }
        fail(errc::argument,
             "FARSIDE_TRANSPORTS allows {} on rank 0 and {} on rank {}. Give all ranks the same, with Open "
             "MPI by `mpirun -x`.",
             all[0].transports.names(), all[rank].transports.names(), rank);
    }
    return all;
}

}  // namespace

void fail_together(const std::optional<error>& own, errc others, int failed_rank) {
    if (own) throw error{*own};
    if (others == errc::network) {
        fail(others,
             "rank {} has failed on the network in this collective call. See its error for the peer and the "
             "rail.",
             failed_rank);
    }
    fail(others, "rank {} failed in this collective call. See its error for the cause.", failed_rank);
}

team::team(collectives& together, const runtime::options& options, fallback otherwise)
    : rank_{together.rank()}, size_{together.size()} {
    const std::vector<introduction> all = introduce_all(together, options);
    std::unordered_set<std::uint64_t> hosts;
    bool has_rdma = false;
    bool tcp_is_asked_for = false;
    for (const introduction& who : all) {
        hosts.insert(who.host);
        all_can_fence_host_ &= who.can_fence_host;
        any_is_concurrent_ |= who.concurrent;
        has_rdma |= who.has_rdma;
        tcp_is_asked_for |= who.transports.is_explicit;
    }
    const transport_choice& allowed = all.front().transports;
    spans_hosts_ = hosts.size() > 1;
    uses_shm_ = allowed.shm;
    if (spans_hosts_ && !allowed.tcp) throw declined{obstacle::tcp_left_out};
    if (spans_hosts_ && has_rdma && !tcp_is_asked_for && otherwise == fallback::host) {
        throw declined{obstacle::rdma_network};
    }

    meet_neighbours(together, all, !uses_shm_ || (allowed.tcp && otherwise == fallback::none));
    transports_ = {.shm = uses_shm_ && (hosts.size() < all.size() || !spans_hosts_),
                   .tcp = spans_hosts_ || !uses_shm_,
                   .hostile = allowed.hostile};
    if (transports_.tcp && size_ > 1) meet_over_network(together, all);
}

void team::meet_neighbours(collectives& together, const std::vector<introduction>& all, bool may_do_without) {
    const introduction& own = all[static_cast<std::size_t>(rank_)];
    std::optional<error> failure;
    attempt(failure, [&] {
        self_ = {rank_, &runtime::get().meet(own)};
        for (int rank = 0; rank < size_; ++rank) {
            const introduction& who = all[static_cast<std::size_t>(rank)];
            if (rank == rank_) index_on_host_ = on_host_.size();
            if (who.host == own.host) on_host_.push_back({rank, &runtime::get().meet(who)});
        }
    });
    const bool is_fatal = !may_do_without || self_.process == nullptr;
    for (const std::uint8_t gravity : together.gather(static_cast<std::uint8_t>(!failure   ? 0
                                                                                : is_fatal ? 2
                                                                                           : 1))) {
        if (gravity == 2) throw declined{obstacle::no_shared_memory};
        if (gravity == 0) continue;
        on_host_.clear();
        uses_shm_ = false;
    }
}

void team::meet_over_network(collectives& together, const std::vector<introduction>& all) {
    const bool beyond_loopback =
        std::any_of(all.begin(), all.end(), [&](const auto& who) { return who.stack != all[0].stack; });
    network_card own;
    std::optional<error> failure;
    attempt(failure, [&] {
        own = runtime::get().start_network(transports_.hostile, rank_ == 0).listen(beyond_loopback);
    });
    own.failure = code_of(failure);
    const std::vector<network_card> cards = together.gather(own);
    fail_if_any(failure, cards, &network_card::failure);

    // Each rank tries only the next, which finds a firewall or a missing route and needs no more connections.
    attempt(failure, [&] {
        for (std::size_t rank = 0; rank < cards.size(); ++rank) {
            remotes_.push_back(&runtime::get().beyond_host().meet(cards[rank]));
            if (cards[rank].machine == own.machine) {
                runtime::get().note_cores(all[rank].address.name.process_id, cards[rank].cores);
            }
        }
        const auto next = static_cast<std::size_t>((rank_ + 1) % size_);
        if (!uses_shm_ || all[next].host != runtime::get().self().host) {
            remotes_[next]->connect(std::chrono::milliseconds{50});
        }
    });
    const std::vector<errc> outcomes = together.gather(code_of(failure));
    const auto first_failed =
        std::find_if(outcomes.begin(), outcomes.end(), [](errc code) { return code != errc::none; });
    if (first_failed == outcomes.end()) return;
    // Whoever has chosen the way wants that way.
    if (std::any_of(all.begin(), all.end(),
                    [](const auto& who) { return who.names_rails || who.transports.is_explicit; })) {
        fail_together(failure, *first_failed, static_cast<int>(first_failed - outcomes.begin()));
    }
    throw declined{obstacle::no_route, static_cast<int>(first_failed - outcomes.begin()),
                   failure ? failure->what() : ""};
}

peer* team::neighbour_at(int rank) const {
    const std::span<const neighbour> near = neighbours();
    const auto found =
        std::partition_point(near.begin(), near.end(), [&](const auto& each) { return each.rank < rank; });
    return found != near.end() && found->rank == rank ? found->process : nullptr;
}

std::span<const neighbour> team::all_as_neighbours() const {
    if (spans_hosts_) {
        fail(errc::shared,
             "the ranks are on several hosts. Split them with MPI_Comm_split_type and MPI_COMM_TYPE_SHARED.");
    }
    if (on_host_.empty()) throw declined{obstacle::no_shared_memory};
    return on_host_;
}

}  // namespace farside
