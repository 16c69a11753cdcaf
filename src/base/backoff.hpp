#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

#include "base/fence.hpp"

namespace farside {

[[gnu::always_inline]] inline void cpu_relax() {
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    asm volatile("isb" ::: "memory");
#endif
}

// On a clock that all processes of a host share.
inline std::int64_t now_ns() {
    return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

// The same as of the kernel's latest tick, which is up to 10 ms old. It takes a fraction of the time.
inline std::int64_t coarse_now_ns() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// Set once the job has more ranks on this host than cores. Spinning then only delays the awaited rank.
inline constinit relaxed<bool> host_is_crowded;

// The pace of one wait: it spins, then yields, then sleeps for under a millisecond at a time.
class backoff {
public:
    enum class deepest { yield, sleep };

    explicit backoff(deepest rest = deepest::sleep) : deepest_{rest} {}

    // Waits a moment. Returns true at the end of a round, every few microseconds: the time for chores.
    bool pause() {
        if (spins_left_ == 0 || host_is_crowded.get()) {
            end_round();
            return true;
        }
        --spins_left_;
        cpu_relax();
        return false;
    }

    std::uint64_t rounds() const { return rounds_; }
    // True once, after the round in which the whole wait has become this long.
    bool has_just_passed(std::chrono::nanoseconds limit) const {
        return round_before_ - first_round_ < limit && latest_round_ - first_round_ >= limit;
    }
    // Work done while waiting suggests that more will come, so the wait goes back to spinning.
    void note_work() { worked_ = true; }

private:
    static constexpr unsigned spins_per_round = 64;

    [[gnu::noinline]] void end_round();

    deepest deepest_;
    bool worked_ = false;
    unsigned spins_left_ = spins_per_round;
    std::uint64_t rounds_ = 0;
    std::chrono::steady_clock::time_point start_;  // Of the time without work.
    std::chrono::steady_clock::time_point first_round_;
    std::chrono::steady_clock::time_point round_before_;
    std::chrono::steady_clock::time_point latest_round_;
};

}  // namespace farside
