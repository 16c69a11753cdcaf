#include "agent/agent_thread.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/error.hpp"

namespace farside {
namespace {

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

void agent_thread::start() {
    const std::lock_guard guard{lock_};
    if (is_wanted_.exchange(true)) return;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const auto run = [](void* self) -> void* {
        pthread_setname_np(pthread_self(), static_cast<agent_thread*>(self)->name_);
        ask_for_short_slices();
        static_cast<agent_thread*>(self)->body_();
        return nullptr;
    };
    const int failure = pthread_create(&thread_, nullptr, run, this);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (failure == 0) return;
    is_wanted_.store(false);
    errno = failure;
    fail_system("start the agent thread");
}

void agent_thread::stop() {
    const std::lock_guard guard{lock_};
    if (!is_wanted_.exchange(false)) return;
    wake_();
    pthread_join(thread_, nullptr);
}

}  // namespace farside
