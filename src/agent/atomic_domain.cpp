#include "agent/atomic_domain.hpp"

#include <thread>

#include "base/error.hpp"
#include "base/long_wait.hpp"

namespace farside {
namespace {

// What a seat holds in place of a process's random id.
enum seat_state : std::uint64_t { never_taken, vacant, changing };

bool try_change(stripe_table::occupant& seat, std::uint64_t expected) {
    return seat.process_id.compare_exchange_strong(expected, changing);
}

}  // namespace

std::uint32_t stripe_table::take_seat(const neighbour_name& who) {
    for (std::uint32_t seat = 1; seat < seat_count; ++seat) {
        const std::uint64_t found = seats[seat].process_id.load(std::memory_order_relaxed);
        if (found > vacant || !try_change(seats[seat], found)) continue;
        seats[seat].name = who;
        seats[seat].process_id.store(who.process_id,
                                     std::memory_order_release);  // Pairs with vacate_if_ended().
        return seat;
    }
    fail(errc::no_memory, "{} processes already share a neighbour's memory. Use fewer on each host.",
         seat_count - 2);
}

void stripe_table::vacate_seat_of(std::uint64_t process_id) {
    const auto clear_if = [](atomic_domain::flag& word, std::uint32_t value) {
        if (word.load(std::memory_order_relaxed) == value) word.compare_exchange_strong(value, 0);
    };
    for (std::uint32_t seat = 1; seat < seat_count; ++seat) {
        const std::uint64_t found = seats[seat].process_id.load(std::memory_order_relaxed);
        if (found == never_taken) return;
        if (found != process_id || !try_change(seats[seat], found)) continue;
        for (const role as : {role::caller, role::executor}) {
            users[user_of(seat, as)].mark.store(0);
            for (stripe& each : stripes) clear_if(each.favourite, user_of(seat, as));
        }
        for (stripe& each : stripes) clear_if(each.holder, seat);
        seats[seat].process_id.store(vacant);
    }
}

// If the seat changes hands meanwhile, the name may be garbled, but then that process has no seat to lose.
void stripe_table::vacate_if_ended(std::uint32_t seat) {
    const std::uint64_t found = seats[seat].process_id.load(std::memory_order_acquire);
    if (found > changing && neighbour_name{seats[seat].name}.has_ended()) vacate_seat_of(found);
}

void atomic_domain::lock(stripe& wanted) const {
    // Each look takes the line from the holder, so the looks thin out and it gets a run of work done.
    constexpr unsigned longest_gap = 64;
    backoff pace;
    long_wait checks;
    for (unsigned gap = 16; !try_lock(wanted); gap = std::min(2 * gap, longest_gap)) {
        unsigned spin = 0;
        while (spin < gap && !pace.pause()) ++spin;
        if (spin < gap && checks.check_is_due()) {
            table->vacate_if_ended(wanted.holder.load(std::memory_order_relaxed));
        }
    }
}

void atomic_domain::end_favour(stripe& held, std::uint32_t favourite) const {
    const std::int64_t start = now_ns();
    held.favourite.store(0, std::memory_order_relaxed);
    if (heavy_fence_available(fence_scope::host)) {
        heavy_fence(fence_scope::host);  // Pairs with the light fence in try_enter().
    } else {
        // The favour was won in a team that this process is no member of. Each core that runs a thread is
        // interrupted several times meanwhile, which does what the fence would.
        std::this_thread::sleep_for(std::chrono::milliseconds{30});
    }
    long_wait checks;
    for (backoff pace;
         table->users[favourite].mark.load(std::memory_order_acquire) == table->mark_of(held);) {
        if (pace.pause() && checks.check_is_due()) table->vacate_if_ended(stripe_table::seat_of(favourite));
    }

    // A heavy fence interrupts every rank on the host, so it has to stay rare.
    constexpr std::int64_t shortest_good_favour_ns = 1'000'000;
    constexpr int most_doublings = 20;
    const bool too_soon = start - held.favoured_since_ns < shortest_good_favour_ns;
    held.doublings =
        static_cast<std::uint8_t>(std::clamp(held.doublings + (too_soon ? 1 : -2), 0, most_doublings));
    held.last_user = 0;
}

atomic_domain::flag* atomic_domain::enter(stripe& wanted) const {
    lock(wanted);
    if (const std::uint32_t favourite = wanted.favourite.load(std::memory_order_relaxed)) {
        end_favour(wanted, favourite);
    }
    show_order_to_sanitizer();
    if (extend_streak(wanted)) return &wanted.holder;

    wanted.last_user = 0;
    if (accept_heavy_fences(fence_scope::host)) {
        wanted.favoured_since_ns = now_ns();
        wanted.favourite.store(user, std::memory_order_relaxed);
    }
    return &wanted.holder;
}

}  // namespace farside
