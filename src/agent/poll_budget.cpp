#include "agent/poll_budget.hpp"

#include <algorithm>
#include <thread>

#include "base/backoff.hpp"
#include "base/error.hpp"

namespace farside {

poll_budget::due poll_budget::renew() {
    constexpr std::int64_t chore_period_ns = 1'000'000;
    constexpr std::int64_t longest_quick_batch_ns = chore_period_ns / 2;
    constexpr std::int64_t longest_quick_call_ns = 1000;  // A slower one does not notice the clock.
    constexpr std::uint32_t least_quick_calls = 64;  // Fewer readings of the clock cost less than a wake-up.
    const std::uint32_t most_calls = host_is_crowded.get() ? 32 : 2048;

    const std::int64_t now = now_ns();
    const std::uint32_t calls = spent_.get();
    const bool is_quick =
        now - renewed_ns_.get() < std::min(longest_quick_batch_ns, calls * longest_quick_call_ns);
    const std::uint32_t uncounted = uncounted_.get() + calls;
    const due chores = uncounted >= most_calls                     ? due::by_count
                       : now - chores_ns_.get() >= chore_period_ns ? due::by_time
                                                                   : due::nothing;
    spent_.set(0);
    renewed_ns_.set(now);
    if (chores != due::nothing) chores_ns_.set(now);
    uncounted_.set(chores == due::by_count ? 0 : uncounted);
    quick_calls_.set(is_quick ? std::min(quick_calls_.get() + calls, least_quick_calls) : 0);
    allow(quick_calls_.get() < least_quick_calls ? 0 : std::min(2 * calls, most_calls));
    return chores;
}

void poll_budget::allow(std::uint32_t calls) try {
    if (calls == 0 || !may_watch_.get()) return batch_.store(0, std::memory_order_relaxed);
    if (!watcher_.is_wanted()) watcher_.start();
    if (batch_.exchange(calls) == 0) batch_.notify_one();
} catch (const error&) {
    may_watch_.set(false);  // The process may have no more threads.
}

void poll_budget::stop() {
    may_watch_.set(false);
    watcher_.stop();
}

void poll_budget::watch() {
    constexpr std::chrono::milliseconds period{2};
    while (watcher_.is_wanted()) {
        std::this_thread::sleep_for(period * spacing_.get());
        if (batch_.exchange(0) == 0) batch_.wait(0);
    }
}

}  // namespace farside
