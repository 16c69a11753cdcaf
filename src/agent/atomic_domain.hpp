#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "base/fence.hpp"
#include "base/memory.hpp"
#include "data/layout.hpp"

namespace farside {

// One lock of an atomic domain, in shared memory. An atomic instruction costs more than all the rest of a
// small accumulate, so a user that takes the lock many times in a row becomes its favourite, and enters with
// plain stores. Anyone else ends that with a heavy fence.
struct stripe {
    static constexpr std::uint32_t shortest_favoured_streak = 256;

    std::atomic<bool> locked;
    // Only the holder of `locked` writes the rest.
    std::uint8_t doublings;  // Of the streak that it takes, for each favour in a row that ended too soon.
    std::uint32_t streak_left;
    std::uint32_t last_user;
    std::atomic<std::uint32_t> favourite;  // Zero if there is none.
    std::int64_t favoured_since_ns;

    // A flag for each user follows, since a former favourite may be late in noticing.
    std::atomic<bool>& is_inside(std::uint32_t user) {
        return reinterpret_cast<std::atomic<bool>*>(this + 1)[user];
    }
    static constexpr std::uint32_t size_for(std::uint32_t users) {
        return static_cast<std::uint32_t>(round_up(sizeof(stripe) + users + 1, cache_line));
    }
};

// The locks that make all atomics on one region atomic with each other (G2). An element belongs to the
// granule in which its first byte lies.
struct atomic_domain {
    static constexpr std::uint64_t granule = 64 * kib;
    static constexpr std::uint32_t max_stripes = 16;
    static constexpr std::uint32_t never_favoured = ~std::uint32_t{0};

    std::byte* stripes = nullptr;
    std::uint32_t stripe_size = 0;
    std::uint32_t mask = 0;
    std::uint32_t user = never_favoured;  // Counted from 1. No two threads may use one number at once.

    stripe& stripe_of(std::uint64_t offset) const {
        return *reinterpret_cast<stripe*>(stripes + (offset / granule & mask) * stripe_size);
    }

    // Both return the flag whose clearing gives the stripe up. The first returns null if it would need a
    // call.
    [[gnu::always_inline]] std::atomic<bool>* try_enter(stripe& wanted) const {
        const std::uint32_t favourite = wanted.favourite.load(std::memory_order_relaxed);
        if (favourite == user) [[likely]] {
            std::atomic<bool>& inside = wanted.is_inside(favourite);
            inside.store(true, std::memory_order_relaxed);
            light_fence();  // Pairs with the heavy fence in end_favour(). Without both, each could miss the
                            // other.
            if (wanted.favourite.load(std::memory_order_acquire) == favourite) [[likely]] {
                show_order_to_sanitizer();
                return &inside;
            }
            inside.store(false, std::memory_order_relaxed);
            return nullptr;
        }
        if (wanted.locked.load(std::memory_order_relaxed) ||
            wanted.locked.exchange(true, std::memory_order_acquire)) {
            return nullptr;
        }
        show_order_to_sanitizer();
        if (wanted.favourite.load(std::memory_order_relaxed) == 0 && extend_streak(wanted)) {
            return &wanted.locked;
        }
        leave(&wanted.locked);
        return nullptr;
    }
    std::atomic<bool>* enter(stripe& wanted) const;

    // Pairs with the acquires in try_enter(), enter() and end_favour().
    static void leave(std::atomic<bool>* flag) {
        show_order_to_sanitizer();
        flag->store(false, std::memory_order_release);
    }

private:
    // Returns false once it is long enough.
    [[gnu::always_inline]] bool extend_streak(stripe& held) const {
        if (held.last_user != user || user == never_favoured) {
            held.last_user = user;
            held.streak_left = stripe::shortest_favoured_streak << held.doublings;
        }
        if (held.streak_left == 0) return false;
        --held.streak_left;
        return true;
    }
};

// Holds at most one stripe at a time, and so cannot deadlock.
class stripe_holder {
public:
    stripe_holder() = default;
    stripe_holder(const stripe_holder&) = delete;
    stripe_holder& operator=(const stripe_holder&) = delete;
    [[gnu::always_inline]] ~stripe_holder() { release(); }

    [[gnu::always_inline]] void hold(const atomic_domain& domain, std::uint64_t offset) {
        stripe& wanted = domain.stripe_of(offset);
        if (&wanted == held_) return;
        release();
        flag_ = domain.try_enter(wanted);
        if (flag_ == nullptr) flag_ = domain.enter(wanted);
        held_ = &wanted;
    }

    [[gnu::always_inline]] void release() {
        if (std::exchange(held_, nullptr) != nullptr) atomic_domain::leave(flag_);
    }

private:
    stripe* held_ = nullptr;
    std::atomic<bool>* flag_ = nullptr;
};

constexpr std::uint64_t left_in_granule(std::uint64_t offset) {
    return atomic_domain::granule - offset % atomic_domain::granule;
}

// Cuts a piece of a region into parts whose elements all belong to one granule.
template <class Visit>
void for_each_granule(piece rest, std::size_t element_size, Visit visit) {
    while (rest.count > 0) {
        const std::uint64_t room = left_in_granule(rest.start);
        std::size_t rows = 1;
        if (rest.block <= room) {
            if (rest.count > 1 && rest.stride > 0) {
                const bool all_fit = rest.row(rest.count - 1) - rest.start <= room - rest.block;
                rows =
                    all_fit ? rest.count : (room - rest.block) / static_cast<std::uint64_t>(rest.stride) + 1;
            }
            visit(piece{rest.start, rest.block, rows, rest.stride});
        } else {
            for (std::uint64_t at = rest.start, end = at + rest.block; at < end;) {
                const std::size_t bytes = std::min(end - at, round_up(left_in_granule(at), element_size));
                visit(piece{at, bytes});
                at += bytes;
            }
        }
        rest.drop_rows(rows);
    }
}

}  // namespace farside
