#include "transport/shm/ring.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace farside::shm {

void doorbell::ring() {
    // Pairs with the exchange in wait(): the sleeper then sees what it was woken for.
    if (state_.exchange(rung) == asleep) syscall(SYS_futex, &state_, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

void doorbell::wait(std::optional<std::chrono::nanoseconds> limit) {
    if (std::uint32_t expected = awake; state_.compare_exchange_strong(expected, asleep)) {
        const std::int64_t nanoseconds = limit ? limit->count() : 0;
        const timespec timeout{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
        syscall(SYS_futex, &state_, FUTEX_WAIT, asleep, limit ? &timeout : nullptr, nullptr, 0);
    }
    state_.exchange(awake);
}

}  // namespace farside::shm
