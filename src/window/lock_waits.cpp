#include "window/lock_waits.hpp"

#include "window/phase_lock.hpp"
#include "window/rank_lock.hpp"
#include "window/word_service.hpp"

namespace farside {
namespace {

std::string describe_sharers(region_set& regions, int rank, std::uint64_t count) {
    std::vector<std::string> names;
    for (std::size_t index = 0; index < name_plates::shared_count; ++index) {
        const int sharer = words::rank_in(read_word(regions, rank, name_plates::first_shared + index));
        if (sharer >= 0) names.push_back(text("rank {}", sharer));
    }
    if (count > names.size()) names.push_back(text("{} unnamed", count - names.size()));
    return text("{} {} it shared", listed(names), count == 1 ? "holds" : "hold");
}

// Follows the tree of leaders from its root to a rank that is in the phase.
std::string describe_holder_of_phase(region_set& regions, lock_mode mode) {
    const char* what = mode == lock_mode::shared ? "it shared, by MPI_Win_lock_all" : "an exclusive one";
    int holder = -1;
    phase_lock{regions, words::presence}.for_each_rank_in(mode,
                                                          [&](const neighbour& each) { holder = each.rank; });
    for (int leader = 0; holder < 0;) {
        if (phase_lock::count(read_word(regions, leader, words::presence), mode) > 0) {
            holder = leader;
        } else if (const int below = words::rank_in(read_word(regions, leader, words::holder_below));
                   below >= 0) {
            leader = below;
        } else {
            return text("a rank on the host of rank {} holds {}", leader, what);
        }
    }
    return text("rank {} holds {}", holder, what);
}

}  // namespace

std::string describe_holders(region_set& regions, int rank) {
    if (rank < 0) return describe_holder_of_phase(regions, lock_mode::exclusive);
    const phase_lock phases{regions, words::presence};
    if (phases.is_present(lock_mode::exclusive) && phases.current() != lock_mode::exclusive) {
        return describe_holder_of_phase(regions, lock_mode::shared);
    }
    const std::uint64_t lock = read_word(regions, rank, words::lock);
    if (rank_lock::is_exclusive(lock)) {
        return text("rank {} holds it exclusively",
                    words::rank_in(read_word(regions, rank, name_plates::exclusive)));
    }
    if (const std::uint64_t count = rank_lock::sharers(lock)) return describe_sharers(regions, rank, count);
    return "nobody holds it, and the first rank in its queue has not taken it";
}

hold_up lock_hold_up(const region_set& regions, int rank) {
    return {.words = rank < 0 ? "the locks of all ranks" : "the lock of {}",
            .rank = rank,
            .lock_label = regions.label()};
}

bool has_ended(const neighbour& who) {
    std::optional<error> loss;
    attempt(loss, [&] { who.check_is_there(); });
    return loss.has_value();
}

int dead_claimant(const region_set& regions) {
    for (const neighbour& each : regions.neighbours()) {
        const std::atomic<std::uint64_t>* theirs = regions[each.rank].words;
        const bool is_claimant = theirs[words::engagements].load() != 0 ||
                                 phase_lock::count(theirs[words::presence].load(), lock_mode::exclusive) != 0;
        if (is_claimant && has_ended(each)) return each.rank;
    }
    return -1;
}

void check_unbroken(const region_set& regions, int culprit) {
    if (culprit < 0) return;
    const team& members = regions.members();
    regions.for_each_remote([](const network_region& each) { each.check_delivery(); });
    // If this rank has lost it too, or finds that at once, its own error says more.
    if (members.neighbour_at(culprit) == nullptr) {
        const std::int64_t end_ns = now_ns() + long_wait::period_ns();
        remote_peer& far = members.remote(culprit);
        bool is_settled = false;
        runtime::get().waiting().wait_until(
            [&] { return (is_settled = far.try_connect()) || now_ns() > end_ns; });
        if (!is_settled) fail_lost_by(culprit);
    }
    members.check_is_there(culprit);
    fail_lost_by(culprit);
}

void fail_lost_by(int rank) {
    fail(errc::network,
         "rank {} has lost operations of the epoch that this waits for, or has been lost itself. See its "
         "error "
         "for the peer and the rail.",
         rank);
}

}  // namespace farside
