#include "window/lock_waits.hpp"

#include <thread>

#include "window/epoch_lock.hpp"
#include "window/word_service.hpp"
#include "window/words.hpp"

namespace farside {
namespace {

struct deferral {
    std::thread::id thread;
    network_region* region;
    bool is_in_use = false;  // Its thread is waiting for it, so it must not be freed.
};

struct deferrals {
    caller_lock lock;
    std::vector<deferral> all;
};

// Threads that take turns count as one.
std::thread::id caller() {
    return callers_are_concurrent.get() ? std::this_thread::get_id() : std::thread::id{};
}

std::size_t claim_word(const region_set& regions, int rank) {
    return words::claim_of(static_cast<std::size_t>(rank), words::count(regions.size()));
}

std::string describe_sharers(std::uint64_t count, std::span<const std::uint64_t> line) {
    std::vector<std::string> names;
    for (const std::uint64_t plate : line.subspan(name_plates::first_shared, name_plates::shared_count)) {
        if (plate != 0) names.push_back(text("rank {}", plate - 1));
    }
    if (count > names.size()) names.push_back(text("{} unnamed", count - names.size()));
    return text("{} {} it shared", listed(names), count == 1 ? "holds" : "hold");
}

}  // namespace

std::string describe_holders(region_set& regions, int rank) {
    const auto line_at = [&](int owner, std::size_t first) {
        std::array<std::uint64_t, words::per_line> line{};
        for (std::uint64_t& word : line) {
            word = regions.call(owner, selector_for(service::read_word, first++));
        }
        return line;
    };
    const auto lock = line_at(rank, words::lock);
    if (epoch_lock::is_exclusive(lock[0])) {
        return text("rank {} holds it exclusively", lock[name_plates::exclusive] - 1);
    }
    if (const std::uint64_t count = epoch_lock::sharers(lock[0])) return describe_sharers(count, lock);
    if (!regions.has_remote_ranks()) {
        const auto blanket = line_at(0, words::blanket);
        if (const std::uint64_t count = blanket_lock::sharers(blanket[0])) {
            return describe_sharers(count, blanket) + ", by MPI_Win_lock_all";
        }
    }
    return "nobody holds it, and the first rank in its queue has not taken it";
}

void check_claims(region_set& regions, int rank) try {
    // Neighbours take locks with no claim, so any of them may be the holder.
    if (!regions[rank].is_remote()) {
        for (const neighbour& each : regions.neighbours()) each.check_is_there();
    }
    const auto next_obstacle = [&](int below) {
        return static_cast<int>(regions.call(rank, selector_for_obstacle(regions.rank(), below))) - 1;
    };
    for (int claimant = next_obstacle(regions.size()); claimant >= 0; claimant = next_obstacle(claimant)) {
        if (regions.call(rank, selector_for(service::read_word, claim_word(regions, claimant))) ==
            words::lost) {
            fail_lost_by(claimant);
        }
        if (!regions[claimant].is_remote()) continue;
        regions.members().check_is_there(claimant);
        // It may have no rail left on which to say so.
        if (regions.call(claimant,
                         selector_for(service::has_lost_peer, regions.members().remote(rank).id())) != 0) {
            fail_lost_by(claimant);
        }
    }
} catch (const error&) {
    // The caller's place in the queue will never move on, and those behind it must hear of that.
    regions.signal_loss(rank, claim_word(regions, regions.rank()), words::lost);
    throw;
}

void report_any_loss(const region_set& regions, network_region& left) {
    if (left.has_lost()) left.signal_on_every_rail(claim_word(regions, regions.rank()), words::lost);
}

void fail_lost_by(int rank) {
    fail(errc::network,
         "rank {} has lost operations of the epoch that this waits for. See its error for the peer and the "
         "rail.",
         rank);
}

void deferred_lock::remember(network_region& locked) {
    auto& [lock, all] = immortal<deferrals>();
    const std::lock_guard guard{lock};
    all.push_back({caller(), &locked});
    count.set(all.size());
}

void deferred_lock::forget(network_region& unlocked) {
    auto& known = immortal<deferrals>();
    for (backoff pace; exists(); pace.pause()) {
        const std::lock_guard guard{known.lock};
        const auto found = std::find_if(known.all.begin(), known.all.end(),
                                        [&](const deferral& each) { return each.region == &unlocked; });
        if (found == known.all.end()) return;
        if (found->is_in_use) continue;
        known.all.erase(found);
        return count.set(known.all.size());
    }
}

void deferred_lock::obtain_now() {
    auto& known = immortal<deferrals>();
    const auto is_own = [thread = caller()](const deferral& each) { return each.thread == thread; };
    std::unique_lock guard{known.lock};
    const auto found = std::find_if(known.all.begin(), known.all.end(), is_own);
    if (found == known.all.end()) return;
    found->is_in_use = true;
    network_region& region = *found->region;
    guard.unlock();
    if (region.is_asking()) region.pass_gate();
    guard.lock();
    std::erase_if(known.all, is_own);
    count.set(known.all.size());
}

}  // namespace farside
