#include "agent/atomic_domain.hpp"

#include "base/backoff.hpp"

namespace farside {
namespace {

void take_lock(stripe& wanted) {
    // Each look takes the line from the holder, so the looks thin out and it gets a run of work done.
    constexpr unsigned longest_gap = 64;
    backoff pace;
    for (unsigned gap = 16; wanted.locked.load(std::memory_order_relaxed) ||
                            wanted.locked.exchange(true, std::memory_order_acquire);
         gap = std::min(2 * gap, longest_gap)) {
        for (unsigned spin = 0; spin < gap && !pace.pause();) ++spin;
    }
}

void end_favour(stripe& held, std::uint32_t favourite) {
    const std::int64_t start = now_ns();
    held.favourite.store(0, std::memory_order_relaxed);
    heavy_fence(fence_scope::host);  // Pairs with the light fence in try_enter().
    for (backoff pace; held.is_inside(favourite).load(std::memory_order_acquire);) pace.pause();

    // A heavy fence interrupts every rank on the host, so it has to stay rare.
    constexpr std::int64_t shortest_good_favour_ns = 1'000'000;
    constexpr int most_doublings = 20;
    const bool too_soon = start - held.favoured_since_ns < shortest_good_favour_ns;
    held.doublings =
        static_cast<std::uint8_t>(std::clamp(held.doublings + (too_soon ? 1 : -2), 0, most_doublings));
    held.last_user = 0;
}

}  // namespace

std::atomic<bool>* atomic_domain::enter(stripe& wanted) const {
    take_lock(wanted);
    if (const std::uint32_t favourite = wanted.favourite.load(std::memory_order_relaxed)) {
        end_favour(wanted, favourite);
    }
    show_order_to_sanitizer();
    if (extend_streak(wanted)) return &wanted.locked;

    wanted.last_user = 0;
    if (accept_heavy_fences(fence_scope::host)) {
        wanted.favoured_since_ns = now_ns();
        wanted.favourite.store(user, std::memory_order_relaxed);
    }
    return &wanted.locked;
}

}  // namespace farside
