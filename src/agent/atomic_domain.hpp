#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "base/fence.hpp"
#include "base/memory.hpp"
#include "data/layout.hpp"
#include "transport/neighbour_name.hpp"

namespace farside {

// One lock of an atomic domain, in shared memory. An atomic instruction costs more than all the rest of a
// small accumulate, so a user that takes the lock many times in a row becomes its favourite, and enters with
// plain stores. Anyone else ends that with a heavy fence.
struct alignas(cache_line) stripe {
    static constexpr std::uint32_t shortest_favoured_streak = 256;

    std::atomic<std::uint32_t> holder;  // A seat, or zero.
    // Only the holder writes the rest.
    std::uint8_t doublings;  // Of the streak that it takes, for each favour in a row that ended too soon.
    std::uint32_t streak_left;
    std::uint32_t last_user;
    std::atomic<std::uint32_t> favourite;  // A user, or zero.
    std::int64_t favoured_since_ns;
};

// The stripes for all the memory of one process, in its arena, since regions may overlap. Each process that
// takes them has a seat, so that those of one that has died can be freed. A seat has two users.
struct stripe_table {
    static constexpr std::uint32_t stripe_count = 64;
    static constexpr std::uint32_t seat_count = 4096 + 2;  // The first is nobody's, and one is the owner's.

    // No two threads may be one user at once.
    enum class role : std::uint8_t { caller, executor };
    static constexpr std::uint32_t user_of(std::uint32_t seat, role as) {
        return 2 * seat + static_cast<std::uint32_t>(as);
    }
    static constexpr std::uint32_t seat_of(std::uint32_t user) { return user / 2; }

    // Throws if all are taken.
    std::uint32_t take_seat(const neighbour_name& who);
    // Frees the seat of a process that has ended or left, and the stripes that it held. Any process may do
    // it.
    void vacate_seat_of(std::uint64_t process_id);
    void vacate_if_ended(std::uint32_t seat);

    // What a favourite stores to say that it is inside the stripe. It is never zero.
    std::uint32_t mark_of(const stripe& one) const {
        return static_cast<std::uint32_t>(address_of(&one) - address_of(this)) + 1;
    }

    // Each user has its own, since a former favourite may be late in noticing.
    struct alignas(cache_line) presence {
        std::atomic<std::uint32_t> mark;
    };
    struct occupant {
        std::atomic<std::uint64_t> process_id;  // Storing it releases the name.
        neighbour_name name;
    };

    std::array<stripe, stripe_count> stripes;
    std::array<presence, 2 * seat_count> users;
    std::array<occupant, seat_count> seats;
};

// The locks that make all atomics on some memory atomic with each other (G2), through whichever region. An
// element belongs to the granule in which its first byte lies, by its address in the table's owner.
struct atomic_domain {
    static constexpr std::uint64_t granule = 64 * kib;
    static constexpr std::uint32_t never_favoured = ~std::uint32_t{0};
    using flag = std::atomic<std::uint32_t>;

    stripe_table* table = nullptr;
    std::uint32_t skew = 0;  // The low bits of the address of the region's offset 0.
    std::uint32_t seat = 1;
    std::uint32_t user = never_favoured;

    stripe& stripe_of(std::uint64_t offset) const {
        return table
            ->stripes[(static_cast<std::uint32_t>(offset) + skew) / granule % stripe_table::stripe_count];
    }
    std::uint64_t left_in_granule(std::uint64_t offset) const { return granule - (offset + skew) % granule; }

    // Both return the flag whose clearing gives the stripe up. The first returns null if it would need a
    // call.
    [[gnu::always_inline]] flag* try_enter(stripe& wanted) const {
        const std::uint32_t favourite = wanted.favourite.load(std::memory_order_relaxed);
        if (favourite == user) [[likely]] {
            flag& inside = table->users[favourite].mark;
            inside.store(table->mark_of(wanted), std::memory_order_relaxed);
            light_fence();  // Pairs with the heavy fence in end_favour(). Without both, each could miss the
                            // other.
            if (wanted.favourite.load(std::memory_order_acquire) == favourite) [[likely]] {
                show_order_to_sanitizer();
                return &inside;
            }
            inside.store(0, std::memory_order_relaxed);
            return nullptr;
        }
        if (!try_lock(wanted)) return nullptr;
        show_order_to_sanitizer();
        if (wanted.favourite.load(std::memory_order_relaxed) == 0 && extend_streak(wanted)) {
            return &wanted.holder;
        }
        leave(&wanted.holder);
        return nullptr;
    }
    flag* enter(stripe& wanted) const;

    // Pairs with the acquires in try_enter(), try_lock() and end_favour().
    static void leave(flag* held) {
        show_order_to_sanitizer();
        held->store(0, std::memory_order_release);
    }

private:
    [[gnu::always_inline]] bool try_lock(stripe& wanted) const {
        std::uint32_t nobody = 0;
        return wanted.holder.load(std::memory_order_relaxed) == 0 &&
               wanted.holder.compare_exchange_strong(nobody, seat, std::memory_order_acquire);
    }
    void lock(stripe& wanted) const;
    void end_favour(stripe& held, std::uint32_t favourite) const;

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
    atomic_domain::flag* flag_ = nullptr;
};

// Cuts a piece of a region into parts whose elements all belong to one granule.
template <class Visit>
void for_each_granule(const atomic_domain& domain, piece rest, std::size_t element_size, Visit visit) {
    while (rest.count > 0) {
        const std::uint64_t room = domain.left_in_granule(rest.start);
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
                const std::size_t bytes =
                    std::min(end - at, round_up(domain.left_in_granule(at), element_size));
                visit(piece{at, bytes});
                at += bytes;
            }
        }
        rest.drop_rows(rows);
    }
}

}  // namespace farside
