#include "agent/atomic_domain.hpp"

#include "base/backoff.hpp"

namespace farside {
namespace {

// Long enough that the time saved has paid for the heavy fence that may follow.
constexpr std::uint32_t first_favoured_streak = 1024;

[[gnu::noinline]] void wait_for_lock(stripe& wanted) {
    // Each look takes the line from the holder, so the looks thin out and it gets a run of work done.
    constexpr unsigned longest_gap = 32;
    backoff pace;
    for (unsigned gap = 4;; gap = std::min(2 * gap, longest_gap)) {
        for (unsigned spin = 0; spin < gap && !pace.pause();) ++spin;
        if (!wanted.locked.load(std::memory_order_relaxed) &&
            !wanted.locked.exchange(true, std::memory_order_acquire)) {
            return;
        }
    }
}

[[gnu::cold]] void end_favour(stripe& held) {
    held.favourite.store(0, std::memory_order_relaxed);
    heavy_fence(fence_scope::host);  // Pairs with the light fence in try_enter_as_favourite().
    const std::atomic<bool>& inside = held.favourite_inside[held.generation++];
    for (backoff pace; inside.load(std::memory_order_acquire);) pace.pause();
}

}  // namespace

std::atomic<bool>* atomic_domain::lock(stripe& wanted) const {
    if (wanted.locked.exchange(true, std::memory_order_acquire)) [[unlikely]] wait_for_lock(wanted);
    if (wanted.favourite.load(std::memory_order_relaxed) != 0) [[unlikely]] end_favour(wanted);

    wanted.streak = wanted.last_token == token ? wanted.streak + 1 : 0;
    wanted.last_token = token;
    if (wanted.streak == first_favoured_streak << wanted.generation && token != never_favoured &&
        wanted.generation < wanted.favourite_inside.size() && accept_heavy_fences(fence_scope::host)) {
        wanted.favourite.store(token << stripe::generation_bits | wanted.generation, std::memory_order_relaxed);
    }
    return &wanted.locked;
}

}  // namespace farside
