#include "engine/team.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/machine.hpp"
#include "transport/shm/handover.hpp"

namespace farside {
namespace {

declined refusal_by(int witness, const std::optional<error>& own) {
    return {obstacle::no_shared_memory, witness, own ? own->what() : ""};
}

std::vector<introduction> introduce_all(collectives& together, const runtime::options& options) {
    introduction own;
    std::optional<error> failure;
    attempt(failure, settings::get);
    own.failure = code_of(failure);
    std::optional<error> no_start = failure;
    attempt(no_start, [&] {
        const std::uint64_t nonce = random_number();
        own = runtime::start(options).self();
        own.nonce = nonce;
        own.network_in_use = runtime::get().network_in_use();
    });

    std::vector<introduction> all = together.gather(own);
    fail_if_any(failure, all, &introduction::failure);
    if (const auto unable = std::ranges::find(all, std::uint64_t{0}, &introduction::host);
        unable != all.end()) {
        throw refusal_by(static_cast<int>(unable - all.begin()), no_start);
    }
    for (std::size_t rank = 1; rank < all.size(); ++rank) {
        if (all[rank].keeps_statistics != all[0].keeps_statistics) {
            fail(errc::argument,
                 "of ranks 0 and {}, only one keeps statistics. Give --stats to all ranks, or to none.",
                 rank);
        }
        const hostility& first = all[0].transports.hostile;
        if (const hostility& other = all[rank].transports.hostile;
            other.is_on != first.is_on || other.traits != first.traits) {
            fail(errc::argument,
                 "FARSIDE_HOSTILE is {} on rank 0 and {} on rank {}. Give all ranks the same.",
                 first.to_string(), other.to_string(), rank);
        }
        if (all[rank].transports.shm == all[0].transports.shm &&
            all[rank].transports.networks == all[0].transports.networks) {
            continue;
        }
        fail(errc::argument,
             "FARSIDE_TRANSPORTS allows {} on rank 0 and {} on rank {}. Give all ranks the same, with Open "
             "MPI by `mpirun -x`.",
             all[0].transports.names(), all[rank].transports.names(), rank);
    }
    return all;
}

bool is_true_of_all(collectives& together, bool own) {
    return std::ranges::count(together.gather(static_cast<std::uint8_t>(own)), 0) == 0;
}

void hand_over_arenas(collectives& together, const std::vector<introduction>& all) {
    shm::handover own;
    const std::vector<shm::handover::address> addresses = together.gather(own.own_address());
    const auto own_rank = static_cast<std::size_t>(together.rank());
    std::vector<shm::handover::address> neighbours;
    for (std::size_t rank = 0; rank < all.size(); ++rank) {
        if (rank != own_rank && all[rank].host == all[own_rank].host &&
            all[rank].stack == all[own_rank].stack) {
            neighbours.push_back(addresses[rank]);
        }
    }
    own.connect(neighbours);
    together.gather(std::uint8_t{});
    const std::int64_t end = now_ns() + std::chrono::nanoseconds{settings::get().timeout}.count();
    runtime::get().waiting().wait_until([&] { return own.exchange_some() || now_ns() > end; });
}

}  // namespace

std::optional<declined> first_refusal(collectives& together, const std::optional<error>& own) {
    const std::vector<errc> all = together.gather(code_of(own));
    const auto first = std::ranges::find_if(all, [](errc code) { return code != errc::none; });
    if (first == all.end()) return std::nullopt;
    return refusal_by(static_cast<int>(first - all.begin()), own);
}

team::team(collectives& together, const runtime::options& options, fallback otherwise)
    : rank_{together.rank()}, size_{together.size()} {
    const std::vector<introduction> all = introduce_all(together, options);
    name_ = all.front().nonce;
    std::unordered_set<std::uint64_t> hosts;
    for (const introduction& who : all) {
        hosts.insert(who.host);
        all_can_fence_host_ &= who.can_fence_host;
        any_is_concurrent_ |= who.concurrent;
    }
    const transport_choice& allowed = all.front().transports;
    const bool may_use_network = !allowed.allowed_networks().empty();
    spans_hosts_ = hosts.size() > 1;
    uses_shm_ = allowed.shm;
    if (spans_hosts_ && !may_use_network) throw declined{obstacle::no_network_allowed};

    meet_neighbours(together, all, !uses_shm_ || (may_use_network && otherwise == fallback::none));
    plan_steps(all);
    if (uses_shm_ && (hosts.size() < all.size() || !spans_hosts_)) transport_names_ = "shm";
    if (!uses_shm_ || spans_hosts_) {
        const network_kind kind = choose_network(together, all, otherwise);
        transport_names_ += text("{}{}", transport_names_.empty() ? "" : ",", name_of(kind));
    }
    // Only now, so that the members need not be looked at.
    runtime::get().forget_ended_neighbours();
    runtime::get().forget_ended_remotes();
}

team::~team() {
    met_.clear();
    remotes_.clear();
    runtime::get().forget_ended_neighbours();
    runtime::get().forget_ended_remotes();
}

void team::meet_neighbours(collectives& together, const std::vector<introduction>& all, bool may_do_without) {
    const introduction& own = all[static_cast<std::size_t>(rank_)];
    const auto meet = [&](const introduction& who) {
        return met_.emplace_back(runtime::get().meet(who)).get();
    };
    const auto try_to_meet_all = [&] {
        std::optional<error> failure;
        on_host_.clear();
        attempt(failure, [&] {
            self_ = {rank_, meet(own)};
            for (int rank = 0; rank < size_; ++rank) {
                const introduction& who = all[static_cast<std::size_t>(rank)];
                if (rank == rank_) index_on_host_ = on_host_.size();
                if (who.host == own.host) on_host_.push_back({rank, meet(who)});
            }
        });
        std::optional<declined> refusal = first_refusal(together, failure);
        if (!refusal) std::ranges::for_each(met_, &peer::note_membership);
        return refusal;
    };
    if (!try_to_meet_all()) return;
    hand_over_arenas(together, all);
    const std::optional<declined> refusal = try_to_meet_all();
    if (!refusal) return;
    no_sharing_ = *refusal;
    met_.resize(self_.process != nullptr ? 1 : 0);
    runtime::get().forget_unused_neighbours();
    if (!is_true_of_all(together, may_do_without && self_.process != nullptr)) throw declined{no_sharing_};
    on_host_ = {self_};
    uses_shm_ = false;
}

void team::plan_steps(const std::vector<introduction>& all) {
    std::vector<int> near;
    for (const neighbour& each : neighbours()) near.push_back(each.rank);
    std::vector<int> leaders;
    std::unordered_set<std::uint64_t> hosts;
    for (int rank = 0; rank < size_; ++rank) {
        if (!uses_shm_ || hosts.insert(all[static_cast<std::size_t>(rank)].host).second) {
            leaders.push_back(rank);
        }
    }
    constexpr std::size_t fan_out = 4;
    const auto own = static_cast<std::size_t>(std::ranges::find(leaders, near.front()) - leaders.begin());
    if (own > 0) parent_leader_ = leaders[(own - 1) / fan_out];
    steps_ = farside::plan_steps(rank_, near, leaders);
}

void neighbour::check_is_there() const {
    if (const auto loss = process->memory().name().loss()) {
        fail(errc::network, "rank {} is gone: {}", rank, *loss);
    }
}

void team::check_is_there(int rank) const {
    peer* near = neighbour_at(rank);
    near != nullptr ? neighbour{rank, near}.check_is_there() : remote(rank).check_is_there();
}

peer* team::neighbour_at(int rank) const {
    const std::span<const neighbour> near = neighbours();
    const auto found =
        std::partition_point(near.begin(), near.end(), [&](const auto& each) { return each.rank < rank; });
    return found != near.end() && found->rank == rank ? found->process : nullptr;
}

int team::rank_of(std::uint64_t process) const {
    for (const auto& [rank, near] : on_host_) {
        if (near->id() == process) return rank;
    }
    const auto found = std::ranges::find(remotes_, process, &remote_peer::id);
    return found == remotes_.end() ? -1 : static_cast<int>(found - remotes_.begin());
}

std::span<const neighbour> team::all_as_neighbours() const {
    if (spans_hosts_) {
        fail(errc::shared,
             "the ranks are on several hosts. Split them with MPI_Comm_split_type and MPI_COMM_TYPE_SHARED.");
    }
    if (on_host_.size() < static_cast<std::size_t>(size_)) throw declined{no_sharing_};
    return on_host_;
}

}  // namespace farside
