// Waiting for a rank's lock, which remote ranks may hold.
#pragma once

#include "engine/region_set.hpp"

namespace farside {

// Repeated, it throws within the time-out if a rank that may hold the lock, or be first in its queue, is
// lost. Where another waiter has stopped checking on many sharers, it takes a twelfth longer.
void check_claims(region_set& regions, int rank);

// After leave() and complete(). A lock whose data did not arrive stays held, and those who wait for it are
// told.
void report_any_loss(const region_set& regions, network_region& left);
[[noreturn]] void fail_lost_by(int rank);

template <class Done>
void await_lock(region_set& regions, int rank, Done done) {
    long_wait pace;
    runtime::get().waiting().wait_until(
        done,
        [&](std::uint64_t /*round*/) {
            if (pace.check_is_due()) check_claims(regions, rank);
        },
        [&] { return hold_up{.words = "the lock of {}", .rank = rank, .lock_label = regions.label()}; });
}

// Such as "rank 2 holds it exclusively".
std::string describe_holders(region_set& regions, int rank);

// A remote lock is asked for with the first operations under it. To keep a thread's locks in call order, the
// latest such lock is remembered, and obtained before the thread asks for another.
class deferred_lock {
public:
    static void remember(network_region& locked);
    static void forget(network_region& unlocked);
    static bool exists() { return count.get() > 0; }
    static void obtain() {
        if (exists()) [[unlikely]] {
            obtain_now();
        }
    }

private:
    static void obtain_now();

    static inline constinit relaxed<std::size_t> count;
};

}  // namespace farside
