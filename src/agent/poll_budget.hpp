#pragma once

#include <atomic>
#include <cstdint>

#include "agent/agent_thread.hpp"
#include "base/fence.hpp"

namespace farside {

// Tells a caller that polls when its chores are due: after a millisecond, or after many calls. Reading the
// clock costs more than a put and its flush, so a quick loop reads it only once for each batch of calls. A
// thread cuts the batch short if the loop slows down. It starts with the first quick loop, and sleeps between
// them.
class poll_budget {
public:
    enum class due : std::uint8_t { nothing, by_time, by_count };

    // Counts a call. Once it has returned false, the caller must renew().
    static bool spend() {
        const std::uint32_t spent = spent_.get() + 1;
        spent_.set(spent);
        return spent < batch_.load(std::memory_order_relaxed);
    }
    due renew();

    // With very many ranks for each core, the thread looks less often.
    void space_out(int factor) { spacing_.set(factor); }
    // From now on each call reads the clock.
    void stop();

private:
    void allow(std::uint32_t calls);
    void watch();

    static inline constinit relaxed<std::uint32_t> spent_;
    static inline constinit std::atomic<std::uint32_t> batch_{0};

    // Threads may lose each other's updates of these, which only moves the next chores.
    relaxed<std::int64_t> renewed_ns_;
    relaxed<std::int64_t> chores_ns_;
    relaxed<std::uint32_t> uncounted_;    // Calls since chores were due by count.
    relaxed<std::uint32_t> quick_calls_;  // In a row.

    relaxed<int> spacing_{1};
    relaxed<bool> may_watch_{true};
    agent_thread watcher_{"farside-clock", [this] { watch(); },
                          [] {
                              batch_.store(1);
                              batch_.notify_one();
                          }};
};

}  // namespace farside
