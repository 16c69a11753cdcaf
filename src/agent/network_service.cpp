#include "agent/network_service.hpp"

#include <sched.h>

#include <algorithm>

namespace farside {
namespace {

constexpr std::int64_t microsecond = 1000;

}  // namespace

bool network_service::poll() {
    idle_polls_.set(0);
    return poll_if_due(16 * microsecond);  // The caller is probably waiting for a reply of its own.
}

bool network_service::poll_if_due(std::int64_t longest_gap) {
    const std::int64_t now = now_ns();
    const std::int64_t quiet = now - last_request_ns_.get();
    const std::int64_t gap = quiet < 100 * microsecond ? 0 : std::min(quiet / 128, longest_gap);
    return now - last_poll_ns_.get() >= gap && poll_at(now);
}

bool network_service::poll_at(std::int64_t now) {
    if (now - last_poll_ns_.get() > 30 * microsecond) {
        polling_since_ns_.set(now);
        idle_polls_.set(0);
    }
    last_poll_ns_.set(now);
    if (!polling_.try_lock()) {
        sched_yield();  // The agent may have been interrupted on this core.
        return false;
    }
    const bool served = incoming_.serve(server_);
    polling_.unlock();
    if (served) {
        last_request_ns_.set(now);
        last_poll_ns_.set(now_ns());
    }
    if (now >= renewal_ns_.get()) renew_lease(now);
    return served;
}

// Its end wakes the agent, so none is taken without traffic, or by a caller that may only be passing.
void network_service::renew_lease(std::int64_t now) {
    const std::int64_t polled = now - polling_since_ns_.get();
    if (polled < 30 * microsecond || now - last_request_ns_.get() > 10'000 * microsecond) return;
    const std::int64_t lease = std::clamp(polled, 100 * microsecond, 400 * microsecond);
    incoming_.let_sleep(std::chrono::nanoseconds{lease});
    renewal_ns_.set(now + lease - 50 * microsecond);
}

bool network_service::poll_idly() {
    constexpr std::int64_t close_gap = 30 * microsecond;
    constexpr std::int64_t longest_stay = 1000 * microsecond;
    const std::int64_t request_before = last_request_ns_.get();
    // Open MPI's hook also runs in calls that do not block, whose caller has work of its own to get back to.
    constexpr int polls_in_a_blocking_call = 8;
    idle_polls_.set(std::min(idle_polls_.get() + 1, polls_in_a_blocking_call));
    if (!poll_if_due(2 * microsecond)) return false;
    if (idle_polls_.get() < polls_in_a_blocking_call) return true;
    // A lone request must not delay the message that the caller waits for.
    const std::int64_t start = last_request_ns_.get();
    if (start - request_before > close_gap || host_is_crowded.get()) return true;
    for (std::int64_t now = now_ns(); now - last_request_ns_.get() < close_gap && now - start < longest_stay;
         now = now_ns()) {
        poll_at(now);
    }
    return true;
}

void network_service::run_agent() {
    while (agent_.is_wanted()) {
        if (polling_.try_lock()) {
            if (incoming_.serve(server_)) last_request_ns_.set(now_ns());
            polling_.unlock();
        } else {
            incoming_.let_sleep(
                std::chrono::microseconds{100});  // This thread may have interrupted that caller.
        }
        incoming_.sleep();
    }
}

}  // namespace farside
