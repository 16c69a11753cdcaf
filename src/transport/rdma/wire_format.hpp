// What crosses a wire, besides RDMA operations. Each wire carries one origin's requests, and the replies.
//
//     origin: hello           It has the listener's key. Nothing else is read from a stranger.
//     target: welcome
//     origin: request, ...    A long one goes in several messages, and so does a long reply.
//     target: reply, ...
//
// Messages and immediates are numbered together, since some networks complete them out of order. Each takes a
// credit, which comes back in the header of a later message. So does a receipt, which stands for a reply of
// one word of zeroes that could wait.
#pragma once

#include "base/memory.hpp"
#include "transport/rdma/device.hpp"

namespace farside::rdma {

inline constexpr std::uint8_t credits_per_wire = 16;
inline constexpr std::array<std::byte, 8> zero_word{};

struct header {
    enum class kind : std::uint8_t {
        hello,
        welcome,
        request,
        reply,
        recall,    // Of the memory_key that follows.
        given_up,  // The answer to the oldest recall.
        ping,      // It asks for the credits and receipts, also as a sign of life.
        farewell,
        credits,
    };

    std::uint64_t ticket = 0;   // Random, and the same in both directions.
    std::uint32_t channel = 0;  // As the receiver numbers them.
    kind what = kind::credits;
    std::uint8_t number = 0;
    std::uint8_t credits = 0;
    std::uint8_t receipts = 0;
    std::uint32_t whole_bytes = 0;       // Of the request or reply.
    std::uint32_t reply_bytes : 31 = 0;  // Of a request.
    std::uint32_t reply_may_wait : 1 = 0;
};

// The body of a hello, where the origin's door follows, and of a welcome.
struct greeting {
    secret_key key{};
    remote_memory probe_word;
    std::uint32_t channel = 0;
    std::uint8_t can_put = 0;
    std::uint8_t has_read = 0;
    std::uint8_t has_atomics = 0;
    std::uint8_t has_immediates = 0;
    std::uint8_t places_in_order = 0;
    std::uint8_t distance = 0;
    std::array<std::uint8_t, 6> unused{};
};

// All that a peer needs to reach this process. It travels only through a group's collectives.
struct contact {
    secret_key key{};
    std::uint64_t dialect = 0;
    std::uint32_t door_count = 0;
    std::uint32_t door_bytes = 0;
    std::array<std::byte, 4 * adapter::most_door_bytes> doors{};

    byte_view door(std::size_t index) const {
        return byte_view{doors}.subspan(index * door_bytes, door_bytes);
    }
};

template <class T>
byte_view bytes_of(const T& value) {
    return std::as_bytes(std::span{&value, 1});
}

constexpr capabilities declared_for(std::string_view name, rdma_capabilities can) {
    can.recalls_keys = true;
    can.max_transfer_bytes = std::min(can.max_transfer_bytes, 2 * mib);
    return {.name = name,
            .max_exchange_bytes = mib + 4 * cache_line,
            .max_in_flight = 31,
            .burst_bytes = 32 * kib,
            .least_tail_bytes = 16 * kib,
            .least_lent_bytes = 16 * kib,
            .rdma = can};
}

inline constexpr capabilities limits = declared_for({}, {});

}  // namespace farside::rdma
