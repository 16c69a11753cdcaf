#pragma once

#include <string_view>

namespace farside {

enum class memory_kind : bool { allocated, registered };

enum class support : bool {
    emulated,  // By software at the target, or by the origin's ordering of requests.
    native,    // By the transport itself.
};

// How a member is served. Everything works either way.
struct peer_support {
    std::string_view transport;

    support put, get, atomics, notifications, immediates, messages, chains;

    support remote_completion, coherent_atomics, unified_memory, strong_ordering, notification_after_data,
        progress, all_rails;
};

}  // namespace farside
