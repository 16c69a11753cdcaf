#include "agent/progress.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "agent/executor.hpp"
#include "base/error.hpp"

namespace farside {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds tick_period = 1ms;
// Waking the agent costs the caller microseconds, so it keeps ticking through short gaps in traffic.
constexpr int quiet_ticks_before_sleep = 16;

// A short time slice lets the agent preempt a computing rank as soon as it is woken (Linux 6.12 and later).
void ask_for_short_slices() {
    struct {
        std::uint32_t size = 48;
        std::uint32_t policy = SCHED_OTHER;
        std::uint64_t flags = 0;
        std::int32_t nice = ::nice(0);
        std::uint32_t priority = 0;
        std::uint64_t runtime_ns = 100'000;
        std::uint64_t deadline = 0;
        std::uint64_t period = 0;
    } attributes;
    if (sched_getscheduler(0) == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

bool progress::serve_now() {
    if (!serving_.try_lock()) return false;
    const bool served = incoming_.serve(execute);
    serving_.unlock();
    caller_has_served_.set(true);
    return served;
}

bool progress::serve_idly() {
    if (!incoming_.has_requests()) return hooks_.assist();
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
    const bool crowded = host_is_crowded.get();
    polls_left_.set(crowded ? 32 : 2048);
    serve();
    hooks_.drive_host();
    if (crowded) sched_yield();
}

void progress::start_agent() {
    const std::lock_guard guard{lock_};
    if (has_agent_.exchange(true)) return;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const auto body = [](void* self) -> void* {
        static_cast<progress*>(self)->run_agent();
        return nullptr;
    };
    const int failure = pthread_create(&agent_, nullptr, body, this);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (failure == 0) return;
    has_agent_.store(false);
    errno = failure;
    fail_system("start the agent thread");
}

void progress::stop_agent() {
    if (!has_agent_.exchange(false)) return;
    incoming_.wake();
    pthread_join(agent_, nullptr);
}

void progress::watch(unattended_work& work) {
    const std::lock_guard guard{lock_};
    watched_.push_back(&work);
}

void progress::start_ticking() {
    // Pairs with run_agent(), which clears ticking_ and then reads traffic_: one of the two sees the other.
    traffic_.store(true);
    if (!ticking_.load()) incoming_.wake();
}

void progress::run_agent() {
    pthread_setname_np(pthread_self(), "farside-agent");
    ask_for_short_slices();
    int ticks_left = 0;
    auto next_tick = std::chrono::steady_clock::now();
    while (has_agent_.load()) {
        serve_as_agent();
        const auto now = std::chrono::steady_clock::now();
        if (now >= next_tick) {
            next_tick = now + tick_period;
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

bool progress::tick_all() {
    const std::lock_guard guard{lock_};
    bool work_left = false;
    for (unattended_work* work : watched_) work_left |= work->tick();
    return work_left;
}

}  // namespace farside
