#include "base/backoff.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace farside {

void backoff::end_round() {
    using namespace std::chrono_literals;
    const auto now = std::chrono::steady_clock::now();
    if (rounds_ == 0) first_round_ = latest_round_ = now;
    round_before_ = std::exchange(latest_round_, now);
    if (rounds_++ == 0 || std::exchange(worked_, false)) start_ = now;
    const std::chrono::nanoseconds waited = now - start_;
    if (waited > 2ms && deepest_ == deepest::sleep) {
        // A nap in proportion to the wait so far lengthens it by a few percent at most.
        std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 32, 800us));
        return;
    }
    if (waited > 8us || host_is_crowded.get()) std::this_thread::yield();
    spins_left_ = spins_per_round;
}

}  // namespace farside
