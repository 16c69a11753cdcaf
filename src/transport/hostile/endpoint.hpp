#pragma once

#include "transport/hostile/origin_adapter.hpp"
#include "transport/hostile/target_adapters.hpp"
#include "transport/shm/endpoint.hpp"

namespace farside::hostile {

// This process on the hostile network, which reaches the processes of one machine.
class endpoint : public network_transport {
public:
    explicit endpoint(const hostility& chosen) : chosen_{chosen} {}

    capabilities declared() const override { return declared_for(chosen_); }
    address listen(bool /*beyond_loopback*/) override { return as_address(rings_.own_address()); }
    std::unique_ptr<connector> dial(const address& peer, std::string peer_name) override;

    bool serve(const request_server& server) override;
    void release_replies() override {}
    void sleep() override { rings_.sleep(std::nullopt); }
    void wake() override { rings_.wake(); }
    void let_sleep(std::chrono::nanoseconds /*time*/) override {}  // Only origins that wait wake the agent.

    std::vector<std::chrono::nanoseconds> adapter_latencies() const override;
    remote_memory enrol(std::uint8_t adapter, std::span<std::byte> memory, rdma_access allowed) override {
        return {adapters_.enrol(adapter, memory, allowed)};
    }
    void withdraw(memory_key key) override { adapters_.withdraw(key); }

    const post_counts& counts() const { return counts_; }

private:
    const hostility chosen_;
    shm::endpoint rings_;
    target_adapters adapters_;
    post_counts counts_{};
};

}  // namespace farside::hostile
