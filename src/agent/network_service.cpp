#include "agent/network_service.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace farside {
namespace {

constexpr std::int64_t microsecond = 1000;

}  // namespace

bool network_service::poll() {
    const std::int64_t now = now_ns();
    const bool is_quiet = now - last_request_ns_.get() > 100 * microsecond;
    return !(is_quiet && now - last_poll_ns_.get() < 2 * microsecond) && poll_at(now);
}

bool network_service::poll_at(std::int64_t now) {
    last_poll_ns_.set(now);
    if (!polling_.try_lock()) {
        sched_yield();  // The agent may have been interrupted on this core.
        return false;
    }
    const bool served = incoming_.serve(answer_);
    polling_.unlock();
    if (!served) return false;
    last_request_ns_.set(now);
    last_poll_ns_.set(now_ns());
    // An agent that finds the request gone stays in the kernel, and would be woken in vain by every other.
    if (agent_is_watching_.load(std::memory_order_relaxed) && agent_is_watching_.exchange(false)) incoming_.wake();
    return true;
}

bool network_service::poll_idly() {
    constexpr std::int64_t close_gap = 30 * microsecond;
    constexpr std::int64_t longest_stay = 1000 * microsecond;
    const std::int64_t request_before = last_request_ns_.get();
    if (!poll()) return false;
    // A lone request must not delay the message that the caller waits for.
    const std::int64_t start = last_request_ns_.get();
    if (start - request_before > close_gap || host_is_crowded.get()) return true;
    for (std::int64_t now = now_ns(); now - last_request_ns_.get() < close_gap && now - start < longest_stay; now = now_ns()) {
        poll_at(now);
    }
    return true;
}

void network_service::run_agent() {
    constexpr std::int64_t shortest_nap = 50 * microsecond;
    constexpr std::int64_t longest_nap = 800 * microsecond;
    bool has_napped = false;
    for (std::int64_t nap = shortest_nap; agent_.is_wanted();) {
        const std::int64_t now = now_ns();
        const bool caller_polls = now - last_poll_ns_.get() < 20 * microsecond;
        const bool has_traffic = now - last_request_ns_.get() < 2 * nap;
        const bool has_lock = !(caller_polls && has_traffic) && polling_.try_lock();
        if (has_lock) {
            incoming_.serve(answer_);
            polling_.unlock();
        } else if (has_traffic || !std::exchange(has_napped, true)) {
            incoming_.sleep(std::chrono::nanoseconds{nap});
            nap = std::min(2 * nap, longest_nap);  // A caller that has polled for long is likely to go on.
            continue;
        }
        nap = shortest_nap;
        has_napped = false;
        agent_is_watching_.store(true);
        incoming_.sleep(std::nullopt);
        agent_is_watching_.store(false);
    }
}

}  // namespace farside
