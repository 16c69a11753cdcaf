// The hostile network is two simulated adapters with a shared-memory ring between them. The origin's makes
// all the choices, and the target's does as it is told.
#pragma once

#include "base/hostility.hpp"
#include "transport/shm/ring.hpp"
#include "transport/transport.hpp"

namespace farside::hostile {

using trait = hostility::trait;

inline constexpr std::size_t most_adapters = 3;

// The data of a write or a request follows it. The reply is an `outcome`, and then what was fetched.
struct packet {
    enum class kind : std::uint8_t {
        request,
        write,
        write_with_immediate,
        landing,  // Places what is held.
        read,
        fetch_add,
        compare_swap,
        // An adapter that is not coherent reads and writes in two steps, and excludes only itself in between.
        take_word,
        return_word,
    };

    kind what = kind::request;
    bool lands_held_data = false;  // Of this connection, before anything else.
    std::uint8_t adapter = 0;
    std::uint32_t immediate = 0;
    std::uint32_t bytes = 0;
    std::uint32_t held_from = 0;  // The part of a write that stays in the target's adapter.
    std::uint32_t held_to = 0;
    std::uint64_t connection = 0;
    memory_key key{};
    std::uint64_t offset = 0;
    std::uint64_t operand = 0;
    std::uint64_t expected = 0;
};

enum class outcome : std::uint64_t { done, refused, busy };

inline constexpr std::size_t largest_payload =
    shm::ring::max_exchange_bytes - 2 * cache_line - sizeof(packet);

constexpr capabilities declared_for(const hostility& chosen) {
    const bool has_rdma = !chosen.has(trait::no_rdma);
    const bool is_ordered = !chosen.has(trait::no_order);
    const bool is_small = chosen.has(trait::small_limits);
    const std::size_t least_lent = chosen.has(trait::late_sources) ? 1 : capabilities::never;
    return {.name = "hostile",
            .max_exchange_bytes = is_small ? 8 * kib : largest_payload,
            .max_in_flight = is_small ? 3U : 31U,
            .burst_bytes = is_small ? kib : 2 * kib,
            .least_tail_bytes = least_lent,
            .least_lent_bytes = least_lent,
            .needs_pushing = true,
            .rdma = {.has_write = has_rdma,
                     .has_read = has_rdma,
                     .has_atomics = has_rdma && !chosen.has(trait::no_atomics),
                     .has_immediates = has_rdma && !chosen.has(trait::no_immediates),
                     .completion_is_remote = !chosen.has(trait::early_completion),
                     .places_in_order = is_ordered && !chosen.has(trait::scrambled_bytes),
                     .reads_follow_writes = is_ordered && !chosen.has(trait::weak_reads),
                     .sends_follow_writes = is_ordered,
                     .atomics_are_coherent = !chosen.has(trait::adapter_atomics),
                     .immediates_tell_size = true,
                     .max_transfer_bytes = is_small ? 3000 : largest_payload,
                     .max_undivided_bytes = is_small ? 3000 : largest_payload}};
}

}  // namespace farside::hostile
