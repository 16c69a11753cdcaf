#pragma once

#include <farside/support.hpp>

#include "transport/transport.hpp"

namespace farside {

// What a transport does not declare, the agent protocol makes up for.
constexpr peer_support support_of(const capabilities& transport, memory_kind memory) {
    const auto native_if = [](bool truth) { return truth ? support::native : support::emulated; };
    const bool by_cpu = transport.maps_memory && memory == memory_kind::allocated;
    const rdma_capabilities& adapter = transport.rdma;
    const bool has_immediates = adapter.can_put() && adapter.has_immediates;
    return {.transport = transport.name,
            .put = native_if(by_cpu || adapter.can_put()),
            .get = native_if(by_cpu || adapter.has_read),
            .atomics = native_if(by_cpu || adapter.has_atomics),
            .notifications = native_if(by_cpu || has_immediates),
            .immediates = native_if(has_immediates && adapter.immediates_tell_size),
            .messages = support::native,
            .chains = native_if(by_cpu),
            .remote_completion = native_if(by_cpu || (adapter.can_put() && adapter.completion_is_remote)),
            .coherent_atomics = native_if(by_cpu || (adapter.has_atomics && adapter.atomics_are_coherent)),
            .unified_memory = native_if(by_cpu),
            .strong_ordering = native_if(adapter.can_put() && adapter.places_in_order),
            .notification_after_data = native_if(by_cpu || (has_immediates && adapter.sends_follow_writes)),
            .progress = native_if(by_cpu || (adapter.can_put() && adapter.has_read)),
            .all_rails = native_if(transport.maps_memory)};
}

}  // namespace farside
