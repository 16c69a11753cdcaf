// What crosses a connection. Each carries one origin's requests, and the replies to them.
//
//     listener: greeting      The origin checks the id, so that the key goes to nobody else.
//     origin:   key           Nothing else is read until this is right.
//     origin:   filler        A jumbo frame of it, so that a rail that drops those never comes up.
//     listener: greeting
//     origin:   frame and request, ...
//     listener: reply, ...    The origin knows their sizes.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/memory.hpp"
#include "transport/tcp/rails.hpp"
#include "transport/transport.hpp"

namespace farside::tcp {

using secret_key = std::array<std::uint64_t, 2>;
inline constexpr std::size_t filler_bytes = 9 * kib;

// All that a peer needs to reach this process. It travels only through a group's collectives.
struct contact {
    std::uint64_t id = 0;  // Random, and told to whoever connects.
    secret_key key{};
    std::uint64_t stack = 0;
    std::uint32_t door_count = 0;
    std::array<door, max_doors> all_doors{};

    std::span<const door> doors() const { return {all_doors.data(), door_count}; }
};

struct greeting {
    enum class kind : std::uint64_t { wants_key = 1, admitted, out_of_descriptors };

    std::uint64_t id;
    kind says;
};

// One with no request has no reply either. It sends the held replies on their way, and tests the rail.
struct frame {
    std::uint32_t request_bytes;
    std::uint32_t reply_bytes : 31;
    std::uint32_t reply_may_wait : 1;
};
static_assert(sizeof(frame) == 8);

inline constexpr capabilities declared{.name = "tcp",
                                       .max_exchange_bytes = 256 * kib + 4 * cache_line,
                                       .max_in_flight = 31,
                                       .burst_bytes = 32 * kib,
                                       .least_tail_bytes = 16 * kib,
                                       .least_lent_bytes = 48 * kib};

}  // namespace farside::tcp
