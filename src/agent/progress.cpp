#include "agent/progress.hpp"

#include <sched.h>

#include "agent/executor.hpp"

namespace farside {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds tick_period = 1ms;
// Waking the agent costs the caller microseconds, so it keeps ticking through short gaps in traffic.
constexpr int quiet_ticks_before_sleep = 16;

}  // namespace

bool progress::serve_now() {
    if (!serving_.try_lock()) return false;
    const bool served = incoming_.serve(execute);
    serving_.unlock();
    caller_has_served_.set(true);
    return served;
}

bool progress::serve_idly() {
    network_service* network = network_.load(std::memory_order_acquire);
    if (!incoming_.has_requests()) return (network != nullptr && network->poll_idly()) || hooks_.assist();
    if (network != nullptr) network->poll();
    if (!serving_.try_lock()) {
        sched_yield();  // The agent may have been interrupted on this core.
        return false;
    }
    // Each request earns a longer stay, so a lone one barely delays the message that the caller waits for.
    constexpr int longest_stay = 64;
    constexpr int most_requests = 256;
    int served = 0;
    for (int stay = 1; stay > 0 && served < most_requests; --stay) {
        if (incoming_.serve(execute)) {
            ++served;
            stay = host_is_crowded.get() ? 2 : std::min(8 * served, longest_stay);
            cpu_relax();  // Looking again at once would take the line from the origin before it has written.
        }
        cpu_relax();
    }
    serving_.unlock();
    caller_has_served_.set(true);
    return true;
}

void progress::pass_time() {
    const poll_budget::due chores = polls_.renew();
    if (chores == poll_budget::due::nothing) return;
    serve();
    hooks_.drive_host();
    if (chores == poll_budget::due::by_count && host_is_crowded.get()) sched_yield();
}

void progress::serve_also(network_transport& incoming) {
    enrolments::use(incoming);
    const auto take_immediate = [](std::uint32_t value, std::size_t bytes) noexcept {
        const std::lock_guard guard{serving_};
        execute_immediate(value, bytes);
    };
    const auto answer = [](byte_view request, std::span<std::byte> reply) noexcept {
        const std::lock_guard guard{serving_};
        return execute_leaving_tail(request, reply);
    };
    auto service = std::make_unique<network_service>(
        incoming, request_server{answer, place_put, conclude_put, take_immediate});
    start_agent();
    service->agent().start();
    network_.store(services_.emplace_back(std::move(service)).get(), std::memory_order_release);
}

void progress::stop_serving_network() { network_.exchange(nullptr)->agent().stop(); }

void progress::stop_agents() {
    polls_.stop();
    agent_.stop();
    if (network_service* network = network_.load(std::memory_order_acquire)) network->agent().stop();
}

void progress::watch(unattended_work& work) {
    const std::lock_guard guard{newly_watched_lock_};
    newly_watched_.push_back(&work);
    work.is_watched_.set(true);
}

void progress::forget(unattended_work& work) {
    const std::scoped_lock guard{watched_lock_, newly_watched_lock_};
    std::erase(newly_watched_, &work);
    std::erase(watched_, &work);
}

void progress::start_ticking() {
    // Pairs with run_agent(), which clears ticking_ and then reads traffic_: one of the two sees the other.
    traffic_.store(true);
    if (!ticking_.load()) incoming_.wake();
}

void progress::run_agent() {
    int ticks_left = 0;
    auto next_tick = std::chrono::steady_clock::now();
    while (agent_.is_wanted()) {
        serve_as_agent();
        const auto now = std::chrono::steady_clock::now();
        if (now >= next_tick) {
            next_tick = now + tick_period * tick_spacing_.get();
            const bool traffic = traffic_.exchange(false);
            ticks_left = tick_all() || traffic ? quiet_ticks_before_sleep : std::max(ticks_left - 1, 0);
        }
        ticking_.store(ticks_left > 0);
        if (incoming_.has_requests() && !caller_has_served_.get()) continue;
        incoming_.sleep(ticks_left > 0 || traffic_.load() ? std::optional{next_tick - now} : std::nullopt);
    }
}

// Serves until requests stop coming, a caller takes over, or it is time to look at the clock.
void progress::serve_as_agent() {
    constexpr int longest_stay = 128;
    constexpr int most_passes = 2048;
    caller_has_served_.set(false);
    for (int stay = 1, pass = 0; stay > 0 && pass < most_passes && !caller_has_served_.get();
         --stay, ++pass) {
        if (incoming_.has_requests()) {
            if (!serving_.try_lock()) return caller_has_served_.set(true);
            incoming_.serve(execute);
            serving_.unlock();
            stay = host_is_crowded.get() ? 2 : longest_stay;
        }
        cpu_relax();
    }
}

// Idle work is dropped, so that a tick does not cost more with each peer that has ever been used. That takes
// two stages, since a caller that has just found it watched may be adding to it, with no fence.
bool progress::tick_all() {
    constexpr int idle_ticks_before_unwatched = quiet_ticks_before_sleep / 2;
    const std::lock_guard ticking{watched_lock_};
    std::unique_lock guard{newly_watched_lock_};
    for (unattended_work* work : newly_watched_) {
        if (std::exchange(work->idle_ticks_, 0) < 0) watched_.push_back(work);
    }
    newly_watched_.clear();
    guard.unlock();

    bool work_left = false;
    std::erase_if(watched_, [&](unattended_work* work) {
        const bool is_busy = work->tick();
        work_left |= is_busy;
        work->idle_ticks_ = is_busy ? 0 : work->idle_ticks_ + 1;
        if (work->idle_ticks_ == idle_ticks_before_unwatched) work->is_watched_.set(false);
        if (work->idle_ticks_ == quiet_ticks_before_sleep) work->idle_ticks_ = -1;
        return work->idle_ticks_ < 0;
    });
    return work_left;
}

}  // namespace farside
