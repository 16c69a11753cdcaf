#pragma once

#include <atomic>
#include <cstdint>

#include "agent/agent_thread.hpp"
#include "base/locks.hpp"
#include "transport/transport.hpp"

namespace farside {

// Serves the requests that come over a network: by callers while they wait, and otherwise by a thread that a
// request wakes. Waking it costs more than a round trip, so while callers are polling it stops watching and
// naps. A request that arrives as the last of them leaves waits for the end of one nap.
class network_service {
public:
    network_service(network_listener& incoming, request_handler answer) : incoming_{incoming}, answer_{answer} {}

    // It makes a system call each time only while requests keep coming.
    [[gnu::noinline]] bool poll();
    // For a caller that has nothing else to do. It stays for as long as requests follow each other closely.
    [[gnu::noinline]] bool poll_idly();

    agent_thread& agent() { return agent_; }

private:
    bool poll_at(std::int64_t now);
    void run_agent();

    network_listener& incoming_;
    request_handler answer_;
    spin_lock polling_;
    relaxed<std::int64_t> last_poll_ns_;  // Both are by callers.
    relaxed<std::int64_t> last_request_ns_;
    std::atomic<bool> agent_is_watching_{false};
    agent_thread agent_{"farside-network", [this] { run_agent(); }, [this] { incoming_.wake(); }};
};

}  // namespace farside
