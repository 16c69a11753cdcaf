#pragma once

#include <farside/support.hpp>

#include "transport/transport.hpp"

namespace farside {

// What a transport does not declare, the agent protocol makes up for.
constexpr peer_support support_of(const capabilities& transport, memory_kind memory) {
    const auto native_if = [](bool truth) { return truth ? support::native : support::emulated; };
    const support by_cpu = native_if(transport.maps_memory && memory == memory_kind::allocated);
    return {.transport = transport.name,
            .put = by_cpu,
            .get = by_cpu,
            .atomics = by_cpu,
            .notifications = by_cpu,
            .immediates = support::emulated,
            .messages = support::native,
            .chains = by_cpu,
            .remote_completion = by_cpu,
            .coherent_atomics = by_cpu,
            .unified_memory = by_cpu,
            .strong_ordering = support::emulated,
            .notification_after_data = by_cpu,
            .progress = by_cpu,
            .all_rails = native_if(transport.maps_memory)};
}

}  // namespace farside
