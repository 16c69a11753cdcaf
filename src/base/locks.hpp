#pragma once

#include <atomic>

#include "base/backoff.hpp"
#include "base/fence.hpp"

namespace farside {

// Set before the first window if the program may call Farside from several threads at once.
inline constinit relaxed<bool> callers_are_concurrent;

class spin_lock {
public:
    // The acquire pairs with the release in unlock().
    bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
    void lock() {
        if (!try_lock()) [[unlikely]] {
            wait_and_lock();
        }
    }
    void unlock() { held_.store(false, std::memory_order_release); }
    // Outlasts a holder that is at work, but not one that is waiting.
    bool try_lock_briefly() {
        for (int spins = 256; held_.load(std::memory_order_relaxed) || !try_lock(); cpu_relax()) {
            if (--spins == 0) return false;
        }
        return true;
    }

private:
    [[gnu::noinline]] void wait_and_lock() {
        for (backoff pace; held_.load(std::memory_order_relaxed) || !try_lock();) pace.pause();
    }

    std::atomic<bool> held_{false};
};

// Excludes the program's threads from each other, and costs nothing unless they are concurrent.
class caller_lock {
public:
    void lock() {
        if (callers_are_concurrent.get()) [[unlikely]] {
            inner_.lock();
        }
    }
    void unlock() { inner_.unlock(); }
    bool try_lock() { return !callers_are_concurrent.get() || inner_.try_lock_briefly(); }

private:
    spin_lock inner_;
};

// Guards state that callers use all the time and the agent thread visits now and then. Unless callers are
// concurrent, they take it without an atomic instruction, and the visitor pays with a heavy fence.
class visited_lock {
public:
    void lock() {
        if (!asymmetric_) [[unlikely]] {
            return symmetric_.lock();
        }
        while (!try_enter()) [[unlikely]] wait_for_visitor();
    }

    void unlock() {
        // Pairs with the acquire in try_visit().
        caller_inside_.store(false, std::memory_order_release);
        if (!asymmetric_) [[unlikely]] {
            symmetric_.unlock();
        }
    }

    // For a caller that must not wait for another.
    bool try_lock() { return asymmetric_ ? (lock(), true) : symmetric_.try_lock_briefly(); }

    bool try_visit() {
        if (!asymmetric_) return symmetric_.try_lock();
        if (caller_inside_.load(std::memory_order_relaxed)) return false;
        visitor_inside_.store(true, std::memory_order_relaxed);
        heavy_fence(fence_scope::process);  // Pairs with the light fence in try_enter().
        if (!caller_inside_.load(std::memory_order_acquire)) return true;
        end_visit();
        return false;
    }

    void end_visit() {
        // Pairs with the acquire in try_enter().
        visitor_inside_.store(false, std::memory_order_release);
        if (!asymmetric_) symmetric_.unlock();
    }

private:
    bool try_enter() {
        caller_inside_.store(true, std::memory_order_relaxed);
        light_fence();  // Pairs with the heavy fence in try_visit(). Without both, each could miss the other.
        return !visitor_inside_.load(std::memory_order_acquire);
    }

    [[gnu::cold, gnu::noinline]] void wait_for_visitor() {
        unlock();
        for (backoff pace; visitor_inside_.load(std::memory_order_relaxed);) pace.pause();
    }

    const bool asymmetric_ = !callers_are_concurrent.get() && accept_heavy_fences(fence_scope::process);
    std::atomic<bool> caller_inside_{false};
    std::atomic<bool> visitor_inside_{false};
    spin_lock symmetric_;
};

}  // namespace farside
