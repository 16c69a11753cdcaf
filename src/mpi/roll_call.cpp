#include "mpi/roll_call.hpp"

#include <pthread.h>
#include <semaphore.h>

#include <cerrno>
#include <csignal>
#include <ctime>

#include "base/settings.hpp"

namespace farside::mpi {
namespace {

// Says a line unless it is destroyed in time. Where no thread can be started it says nothing.
class watchdog {
public:
    watchdog(std::chrono::nanoseconds patience, std::string line) : line_{std::move(line)} {
        const auto end = std::chrono::steady_clock::now().time_since_epoch() + patience;
        deadline_ = {end / std::chrono::seconds{1}, (end % std::chrono::seconds{1}).count()};
        sem_init(&called_off_, 0, 0);
        // The thread inherits the mask, and must take none of the program's signals.
        sigset_t all;
        sigset_t before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        has_thread_ = pthread_create(&thread_, nullptr, watch, this) == 0;
        pthread_sigmask(SIG_SETMASK, &before, nullptr);
    }
    watchdog(const watchdog&) = delete;
    watchdog& operator=(const watchdog&) = delete;
    ~watchdog() {
        sem_post(&called_off_);
        if (has_thread_) pthread_join(thread_, nullptr);
        sem_destroy(&called_off_);
    }

private:
    // It allocates nothing, as a std::thread would, which costs a thread 64 MB of address space.
    static void* watch(void* data) {
        auto& own = *static_cast<watchdog*>(data);
        while (sem_clockwait(&own.called_off_, CLOCK_MONOTONIC, &own.deadline_) != 0) {
            if (errno != EINTR) return announce(own.line_), nullptr;
        }
        return nullptr;
    }

    const std::string line_;
    timespec deadline_{};
    sem_t called_off_{};
    pthread_t thread_{};
    bool has_thread_ = false;
};

}  // namespace

// The wait cannot poll. Open MPI makes its own windows with non-blocking collectives, which one of Farside's
// would be matched with.
void call_roll(collectives& together) {
    if (together.size() == 1) return;
    std::optional<watchdog> watching;
    std::optional<error> wrong_setting;  // The ranks report that together, once they have met.
    attempt(wrong_setting, [&] {
        const auto patience = settings::get().patience;
        if (!patience) return;
        watching.emplace(
            *patience,
            text("rank {} has waited {} s for the other ranks of a new window. Some rank is still at "
                 "work, or was started without `farside run`, which all ranks need, or none.",
                 together.rank(), std::chrono::duration<double>{*patience}.count()));
    });
    together.gather(std::uint8_t{});
}

}  // namespace farside::mpi
