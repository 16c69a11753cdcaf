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
// small accumulate, so a process that takes the lock many times in a row becomes its favourite, and enters
// with plain stores. Anyone else ends that with a heavy fence, and doubles the streak that it takes.
struct alignas(cache_line) stripe {
    static constexpr unsigned generation_bits = 4;
    static constexpr std::uint64_t generation_mask = (1 << generation_bits) - 1;

    std::atomic<bool> locked;
    // These three belong to whoever holds `locked`.
    std::uint8_t generation;
    std::uint32_t streak;
    std::uint64_t last_token;
    std::atomic<std::uint64_t> favourite;  // Its token and its generation, or zero.
    // A flag for each generation, because a former favourite may be late in noticing.
    std::array<std::atomic<bool>, 1 << generation_bits> favourite_inside;
};

// The locks that make all atomics on one region atomic with each other (G2). An element belongs to the
// granule in which its first byte lies.
struct atomic_domain {
    static constexpr std::uint64_t granule = 64 * kib;
    static constexpr std::uint32_t max_stripes = 16;
    static constexpr std::uint64_t never_favoured = ~std::uint64_t{0};

    stripe* stripes = nullptr;
    // Names the caller; it fits above the generation bits. Only one thread of a process may use its token.
    std::uint64_t token = never_favoured;
    std::uint32_t mask = 0;

    stripe& stripe_of(std::uint64_t offset) const { return stripes[offset / granule & mask]; }

    // Both return the flag whose clearing gives the stripe up; the first only to the favourite.
    [[gnu::always_inline]] std::atomic<bool>* try_enter_as_favourite(stripe& wanted) const {
        const std::uint64_t favourite = wanted.favourite.load(std::memory_order_relaxed);
        if (favourite >> stripe::generation_bits != token) return nullptr;
        std::atomic<bool>& inside = wanted.favourite_inside[favourite & stripe::generation_mask];
        inside.store(true, std::memory_order_relaxed);
        light_fence();  // Pairs with the heavy fence in end_favour(). Without both, each could miss the other.
        if (wanted.favourite.load(std::memory_order_acquire) == favourite) [[likely]] return &inside;
        inside.store(false, std::memory_order_relaxed);
        return nullptr;
    }
    std::atomic<bool>* lock(stripe& wanted) const;

    // Pairs with the acquires in lock() and end_favour().
    static void leave(std::atomic<bool>* flag) { flag->store(false, std::memory_order_release); }
};

// Holds at most one stripe at a time, and so cannot deadlock.
class stripe_holder {
public:
    stripe_holder() = default;
    stripe_holder(const stripe_holder&) = delete;
    stripe_holder& operator=(const stripe_holder&) = delete;
    ~stripe_holder() { release(); }

    void hold(const atomic_domain& domain, std::uint64_t offset) {
        stripe& wanted = domain.stripe_of(offset);
        if (&wanted == held_) return;
        release();
        flag_ = domain.try_enter_as_favourite(wanted);
        if (flag_ == nullptr) flag_ = domain.lock(wanted);
        held_ = &wanted;
    }

    void release() {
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
                rows = std::min(rest.count, (room - rest.block) / static_cast<std::uint64_t>(rest.stride) + 1);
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
