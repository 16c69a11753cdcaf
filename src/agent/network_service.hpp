#pragma once

#include <cstdint>

#include "agent/agent_thread.hpp"
#include "base/locks.hpp"
#include "transport/transport.hpp"

namespace farside {

// Serves the requests that come over a network: by callers while they wait, and otherwise by a thread that a
// request wakes. Waking it costs more than a round trip, so a caller that keeps polling takes short leases,
// during which the thread is left asleep. A request that arrives as the caller leaves waits for the end of
// one lease.
class network_service {
public:
    network_service(network_listener& incoming, request_server server)
        : incoming_{incoming}, server_{server} {}

    // It makes a system call each time only while requests keep coming.
    [[gnu::noinline]] bool poll();
    // For a caller that has nothing else to do. It stays for as long as requests follow each other closely.
    [[gnu::noinline]] bool poll_idly();

    // Keeps everyone from serving, for as long as the guard lives.
    std::unique_lock<spin_lock> pause() { return std::unique_lock{polling_}; }
    void release_replies() {
        const auto paused = pause();
        incoming_.release_replies();
    }

    agent_thread& agent() { return agent_; }

private:
    bool poll_if_due(std::int64_t longest_gap);
    bool poll_at(std::int64_t now);
    void renew_lease(std::int64_t now);
    void run_agent();

    network_listener& incoming_;
    request_server server_;
    spin_lock polling_;
    relaxed<std::int64_t> last_request_ns_;
    // These are the callers'.
    relaxed<std::int64_t> last_poll_ns_;
    relaxed<std::int64_t> polling_since_ns_;
    relaxed<std::int64_t> renewal_ns_;
    relaxed<int> idle_polls_;  // In a row.
    agent_thread agent_{"farside-network", [this] { run_agent(); }, [this] { incoming_.wake(); }};
};

}  // namespace farside
