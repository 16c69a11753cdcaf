// How a team finds a network that reaches all its members.
#include <algorithm>

#include "engine/team.hpp"

namespace farside {
namespace {

// Loading the library of an RDMA network is slow, so that is not tried unless it is named, or all have a
// device.
std::vector<network_kind> networks_to_try(const std::vector<introduction>& all) {
    std::vector<network_kind> kinds = all.front().transports.allowed_networks();
    const auto bound =
        std::ranges::find_if(all, [](const auto& who) { return who.network_in_use != network_kind::none; });
    if (bound != all.end()) return {bound->network_in_use};
    if (!all.front().transports.is_explicit && !std::ranges::all_of(all, &introduction::has_rdma)) {
        return {network_kind::tcp};
    }
    return kinds;
}

}  // namespace

network_kind team::choose_network(collectives& together, const std::vector<introduction>& all,
                                  fallback otherwise) {
    if (size_ == 1) return networks_to_try(all).front();
    const bool is_explicit =
        std::ranges::any_of(all, [](const auto& who) { return who.transports.is_explicit; });
    std::optional<setback> first;
    std::optional<setback> last;
    std::string causes;  // Of every network that has failed on this rank.
    for (const network_kind kind : networks_to_try(all)) {
        const bool is_step_down =
            kind == network_kind::tcp && !is_explicit && std::ranges::any_of(all, &introduction::has_rdma);
        if (is_step_down && spans_hosts_ && otherwise == fallback::host) {
            throw declined{obstacle::rdma_network, first ? first->rank : 0, causes};
        }
        if (!(last = meet_over(kind, together, all))) {
            if (first && first->rank == rank_ && is_step_down) {
                announce(text("TCP is used, because {}", causes));
            }
            return kind;
        }
        if (!first) first = last;
        if (last->own) causes += text("{}{}", causes.empty() ? "" : " ", last->own->what());
    }
    // Whoever has chosen the way wants that way, and a port that cannot be opened is a fault of the settings.
    const bool is_bound =
        std::ranges::any_of(all, [](const auto& who) { return who.network_in_use != network_kind::none; });
    if (is_explicit || std::ranges::any_of(all, &introduction::names_rails) ||
        !(last->has_started || is_bound)) {
        fail_together(last->own, last->code, last->rank);
    }
    throw declined{obstacle::no_route, last->rank, last->own ? last->own->what() : ""};
}

std::optional<team::setback> team::meet_over(network_kind kind, collectives& together,
                                             const std::vector<introduction>& all) {
    const bool beyond_loopback =
        std::any_of(all.begin(), all.end(), [&](const auto& who) { return who.stack != all[0].stack; });
    network* claimed = nullptr;
    network_card own;
    std::optional<error> failure;
    attempt(failure, [&] {
        claimed = &runtime::get().claim_network(kind, all.front().transports.hostile, rank_ == 0);
        own = claimed->listen(beyond_loopback);
    });
    own.failure = code_of(failure);
    const std::vector<network_card> cards = together.gather(own);
    std::vector<errc> outcomes(cards.size());
    std::ranges::transform(cards, outcomes.begin(), &network_card::failure);
    const auto first_failed = [&] {
        return std::ranges::find_if(outcomes, [](errc code) { return code != errc::none; });
    };

    const bool has_started = first_failed() == outcomes.end();
    if (has_started) {
        attempt(failure, [&] { try_routes(*claimed, cards, all); });
        outcomes = together.gather(code_of(failure));
    }
    const auto failed = first_failed();
    if (failed == outcomes.end()) return std::nullopt;
    remotes_.clear();
    if (claimed != nullptr) runtime::get().release_network();
    return setback{static_cast<int>(failed - outcomes.begin()), *failed, failure, has_started};
}

// Each rank tries only the next and those that it tells, which finds a firewall or a missing route.
void team::try_routes(network& beyond, const std::vector<network_card>& cards,
                      const std::vector<introduction>& all) {
    for (std::size_t rank = 0; rank < cards.size(); ++rank) {
        remotes_.push_back(beyond.meet(cards[rank]));
        if (cards[rank].machine == cards[static_cast<std::size_t>(rank_)].machine) {
            runtime::get().note_cores(all[rank].address.name.process_id, cards[rank].cores);
        }
    }
    const auto try_route = [&](int rank) {
        if (neighbour_at(rank) == nullptr) remote(rank).connect(std::chrono::milliseconds{50});
    };
    try_route((rank_ + 1) % size_);
    for (const step& each : steps_) {
        if (each.tells) try_route(each.rank);
    }
}

}  // namespace farside
