// Waiting for a lock, and saying why that takes long or cannot end.
#pragma once

#include "engine/region_set.hpp"

namespace farside {

bool has_ended(const neighbour& who);
// A neighbour that has ended while it held a rank's lock or waited for one, or negative.
int dead_claimant(const region_set& regions);

// Throws unless the culprit, a rank that will never give up the lock, is negative.
void check_unbroken(const region_set& regions, int culprit);
[[noreturn]] void fail_lost_by(int rank);

// The rank is negative for lock_all.
hold_up lock_hold_up(const region_set& regions, int rank);
// Such as "rank 2 holds it exclusively".
std::string describe_holders(region_set& regions, int rank);

// `meanwhile` is called every few microseconds.
template <class Wait, class Meanwhile = void (*)()>
void await_lock(
    Wait request, Meanwhile meanwhile = [] {}) {
    try {
        long_wait pace;
        runtime::get().waiting().wait_until([&] { return request.advance(); },
                                            [&](std::uint64_t /*round*/) {
                                                meanwhile();
                                                if (pace.check_is_due()) request.check();
                                            },
                                            [&] { return request.cause(); });
    } catch (const error&) {
        request.give_up();
        throw;
    }
}

// For a caller that holds something else, which it lets go if the wait outlasts its patience or fails.
// Returns whether it has both.
template <class StartWait, class LetGo>
bool await_lock_or_let_go(StartWait start_wait, std::int64_t patience_ns, LetGo let_go) {
    bool has_other = true;
    const auto let_go_once = [&] {
        if (std::exchange(has_other, false)) let_go();
    };
    std::int64_t end_ns = 0;
    try {
        await_lock(start_wait(), [&] {
            if (end_ns == 0) end_ns = now_ns() + patience_ns;
            if (has_other && now_ns() > end_ns) let_go_once();
        });
    } catch (const error&) {
        let_go_once();
        throw;
    }
    return has_other;
}

}  // namespace farside
