#pragma once

#include <sched.h>

#include <mutex>
#include <unordered_map>

#include "base/settings.hpp"
#include "engine/remote_peer.hpp"

namespace farside {

// What processes tell each other if they are to meet over the network.
struct network_card {
    std::uint64_t id = 0;  // 56 random bits.
    network_transport::address contact{};
    std::array<char, 96> name{};  // For errors.
    // Hosts may be containers that share their cores.
    std::uint64_t machine = 0;
    cpu_set_t cores{};
    errc failure = errc::none;
};

// This process on the network, and its peers there. It exists only once a group needs it.
class network {
public:
    // A variable, so that tests that are linked with the engine can bring their own.
    static std::unique_ptr<network_transport> (*make_transport)(network_kind kind, const hostility& hostile);

    // `name` is what peers call this process.
    network(network_kind kind, std::unique_ptr<network_transport> transport, progress& waiting,
            std::string name);

    network_kind kind() const { return kind_; }
    const network_transport& transport() const { return *transport_; }

    network_card listen(bool beyond_loopback);
    std::shared_ptr<remote_peer> meet(const network_card& who);
    bool has_lost(std::uint64_t peer_id);
    std::vector<std::shared_ptr<remote_peer>> connected_peers();
    // Drops the peers that no team has, unless a connection to them still works.
    void forget_ended();
    // Lets what is in flight arrive.
    void drain();
    void stop_listening() { transport_->stop_listening(); }

private:
    const network_kind kind_;
    std::unique_ptr<network_transport> transport_;
    const std::uint64_t id_;
    progress& progress_;
    std::string name_;
    std::mutex peers_lock_;
    std::unordered_map<std::uint64_t, std::shared_ptr<remote_peer>> peers_;
};

}  // namespace farside
