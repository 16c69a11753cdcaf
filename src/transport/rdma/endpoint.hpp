#pragma once

#include <mutex>

#include "transport/rdma/port.hpp"

namespace farside::rdma {

// This process on the network of a plug-in.
class endpoint final : public network_transport {
public:
    // `name` is the plug-in's, and outlives it. Throws, with the cause for each device, if none can be
    // opened.
    endpoint(std::string_view name, const settings& chosen);
    endpoint(const endpoint&) = delete;
    endpoint& operator=(const endpoint&) = delete;
    ~endpoint() override;

    capabilities declared() const override { return declared_; }
    address listen(bool /*beyond_loopback*/) override { return as_address(own_); }
    void stop_listening() override;
    std::unique_ptr<connector> dial(const address& packed, std::string peer_name) override;

    bool serve(const request_server& server) override;
    void release_replies() override;
    void sleep() override;
    void wake() override { alarm_.ring(); }
    void let_sleep(std::chrono::nanoseconds time) override { alarm_.snooze(time); }

    std::vector<std::chrono::nanoseconds> adapter_latencies() const override;
    remote_memory enrol(std::uint8_t adapter, std::span<std::byte> memory, rdma_access allowed) override;
    void withdraw(memory_key key) override;
    void note_holder(memory_key key) override;
    void recall(memory_key key) override;

private:
    struct enrolled {
        port* at;
        std::unique_ptr<registration> pinned;
        std::vector<std::uint32_t> holders;  // Their sessions' numbers.
    };

    static void leave_at_exit();
    void open_ports(std::string_view name, std::chrono::nanoseconds timeout);
    bool serve(port& at, const request_server& server);

    std::unique_ptr<survey> found_;
    descriptor arrivals_;
    descriptor visitors_;
    alarm alarm_{arrivals_, visitors_};
    contact own_;
    std::vector<std::unique_ptr<port>> ports_;
    capabilities declared_;

    // These are the serving thread's.
    session::arrival served_;
    std::uint32_t served_session_ = 0;
    // A provider that moves data as it is polled shows its target nothing else of that.
    std::atomic<bool> was_stirred_{false};
    relaxed<std::int64_t> busy_until_ns_;

    std::mutex keys_lock_;  // Guards the next two. It is never held together with a port's.
    std::unordered_map<memory_key, enrolled> enrolled_;
    std::uint64_t keys_given_ = 0;
    std::once_flag has_complained_;
};

}  // namespace farside::rdma
