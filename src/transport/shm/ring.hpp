// What the two ends of a shared-memory connection have in common.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/memory.hpp"
#include "transport/shm/arena_view.hpp"

namespace farside::shm {

// One exchange. The reply is written right behind the request, so a small one crosses between the cores in
// this single cache line. That takes about half the time of a line for each direction.
struct alignas(2 * cache_line) slot {
    enum class state : std::uint8_t {
        answered,
        requested,
        requested_again_here,  // The next request will be in this slot, whose line is then still at hand.
    };
    static constexpr std::size_t capacity = cache_line - 8;

    // Each side releases the slot by storing here, and acquires it by seeing the other's store.
    std::atomic<state> turn;
    std::uint16_t request_bytes;
    std::uint16_t reply_bytes;
    std::uint16_t first_line;  // In the ring's overflow, for what does not fit here.
    std::array<std::byte, capacity> body;

    bool holds_request() const { return request_bytes <= capacity; }
};

// It lies in the origin's arena.
struct ring {
    static constexpr std::size_t slot_count = 32;
    static constexpr std::size_t max_exchange_bytes = 16 * kib + cache_line;
    static constexpr std::size_t max_overflow_bytes =
        max_exchange_bytes + cache_line;  // The reply starts a line.
    static constexpr std::size_t most_worth_prefetching = 3 * kib;
    static constexpr std::size_t most_worth_winning_back = 9 * kib;  // By the origin, for its next request.

    std::array<slot, slot_count> slots;
    std::array<std::byte, 8 * max_overflow_bytes> overflow;

    static constexpr std::size_t end_of(std::size_t start, std::size_t request_bytes,
                                        std::size_t reply_bytes) {
        return start + round_up(request_bytes, cache_line) + round_up(reply_bytes, cache_line);
    }
    // Light traffic keeps to the first pages, but does not come straight back to lines that the other side
    // holds.
    static constexpr std::size_t start_when_idle(std::size_t last_end) {
        return last_end < 24 * kib ? last_end : 0;
    }

    // What fits stays in the slot, the request first. Each part that does not costs a transfer more.
    std::byte* request_of(slot& exchange) {
        return exchange.holds_request() ? exchange.body.data() : &overflow[exchange.first_line * cache_line];
    }
    std::byte* reply_of(slot& exchange) {
        const std::size_t in_slot = exchange.holds_request() ? exchange.request_bytes : 0;
        if (in_slot + exchange.reply_bytes <= slot::capacity) return &exchange.body[in_slot];
        return &overflow[exchange.first_line * cache_line + round_up(exchange.request_bytes, cache_line)];
    }
};

// Lets a thread sleep until a thread of any process rings.
class doorbell {
public:
    void ring();
    void wait(std::optional<std::chrono::nanoseconds> limit);

private:
    enum state : std::uint32_t { awake, asleep, rung };
    std::atomic<std::uint32_t> state_;
};

// Where origins tell a target of their rings. It lies in the target's arena.
struct lobby {
    struct arrival {
        std::atomic<bool> is_taken;  // Until the target has seen its origin end.
        arena_name origin;
        std::atomic<place> ring_place;  // Released by the origin; acquired by endpoint::admit().
    };
    static constexpr std::size_t max_origins = 4096;

    alignas(cache_line) doorbell bell;
    // It goes up once an arrival is complete, so an origin that dies halfway holds up no other.
    alignas(cache_line) std::atomic<std::uint32_t> arrival_count;
    std::atomic<std::uint32_t> places_used;  // No later one has ever been taken.
    alignas(cache_line) std::array<arrival, max_origins> arrivals;
};

}  // namespace farside::shm
