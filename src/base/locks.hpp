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

// Guards state that callers use all the time and other threads visit now and then. Unless callers are
// concurrent, they take it without an atomic instruction, and the visitor pays with a heavy fence. Callers
// may become concurrent later.
class visited_lock {
public:
    void lock() {
        if (!is_asymmetric()) [[unlikely]] {
            return lock_symmetrically();
        }
        while (!try_enter()) [[unlikely]] wait_for_visitor();
    }

    void unlock() {
        if (!caller_inside_.load(std::memory_order_relaxed)) [[unlikely]] {
            return symmetric_.unlock();
        }
        caller_inside_.store(false, std::memory_order_release);  // Pairs with the acquire in try_visit().
    }

    // For a caller that must not wait for another.
    bool try_lock() {
        return is_asymmetric()
                   ? (lock(), true)
                   : !caller_inside_.load(std::memory_order_acquire) && symmetric_.try_lock_briefly();
    }

    // Any thread may try it, also one that is inside as a caller.
    bool try_visit() {
        if (caller_inside_.load(std::memory_order_relaxed) || !symmetric_.try_lock()) return false;
        if (!was_asymmetric_) return true;
        const bool stays_asymmetric = is_asymmetric();
        visitor_inside_.store(true, std::memory_order_relaxed);
        heavy_fence(fence_scope::process);  // Pairs with the light fence in try_enter().
        if (caller_inside_.load(std::memory_order_acquire)) {
            end_visit();
            return false;
        }
        was_asymmetric_ = stays_asymmetric;
        return true;
    }

    void end_visit() {
        visitor_inside_.store(false, std::memory_order_release);  // Pairs with the acquire in try_enter().
        symmetric_.unlock();
    }

private:
    bool is_asymmetric() const { return has_heavy_fences_ && !callers_are_concurrent.get(); }

    // A caller may still be inside from before the others became concurrent. The acquire pairs with its
    // unlock().
    void lock_symmetrically() {
        for (backoff pace; caller_inside_.load(std::memory_order_acquire);) pace.pause();
        symmetric_.lock();
    }

    bool try_enter() {
        caller_inside_.store(true, std::memory_order_relaxed);
        light_fence();  // Pairs with the heavy fence in try_visit(). Without both, each could miss the other.
        return !visitor_inside_.load(std::memory_order_acquire);
    }

    [[gnu::cold, gnu::noinline]] void wait_for_visitor() {
        unlock();
        for (backoff pace; visitor_inside_.load(std::memory_order_relaxed);) pace.pause();
    }

    const bool has_heavy_fences_ = !callers_are_concurrent.get() && accept_heavy_fences(fence_scope::process);
    bool was_asymmetric_ = has_heavy_fences_;  // At the last visit.
    std::atomic<bool> caller_inside_{false};
    std::atomic<bool> visitor_inside_{false};
    spin_lock symmetric_;  // Visitors always take it.
};

}  // namespace farside
