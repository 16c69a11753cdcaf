#pragma once

#include <atomic>
#include <cstdint>

#include "base/fence.hpp"
#include "base/memory.hpp"

namespace farside {

// A counter of notifications, in its owner's arena. It has a cache line to itself, so that polling one does
// not slow those who add to another.
struct alignas(cache_line) tally {
    static constexpr std::uint32_t most = 1 << 20;  // For one region.

    // The release pairs with the acquires below: who sees the count sees the data before it (G5).
    void add() {
        show_order_to_sanitizer();
        value_.fetch_add(1, std::memory_order_release);
    }
    std::uint64_t read() const { return shown(value_.load(std::memory_order_acquire)); }
    std::uint64_t take() { return shown(value_.exchange(0, std::memory_order_acquire)); }

private:
    static std::uint64_t shown(std::uint64_t count) { return show_order_to_sanitizer(), count; }

    std::atomic<std::uint64_t> value_;
};

}  // namespace farside
