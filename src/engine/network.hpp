#pragma once

#include <sched.h>

#include <mutex>
#include <unordered_map>

#include "engine/remote_peer.hpp"
#include "transport/tcp/endpoint.hpp"

namespace farside {

// What processes tell each other if they are to meet over the network.
struct network_card {
    tcp::contact contact;
    std::array<char, 96> name{};  // For errors.
    // Hosts may be containers that share their cores.
    std::uint64_t machine = 0;
    cpu_set_t cores{};
    errc failure = errc::none;
};

// This process on the network, and its peers there. It exists only once a group needs it.
class network {
public:
    // `name` is what peers call this process.
    network(progress& waiting, std::string name);

    network_card listen(bool beyond_loopback);
    remote_peer& meet(const network_card& who);
    bool has_lost(std::uint64_t peer_id);
    // Lets what is in flight arrive.
    void drain();
    void stop_listening() { transport_.stop_listening(); }

private:
    tcp::endpoint transport_{settings::get()};
    progress& progress_;
    std::string name_;
    std::mutex peers_lock_;
    std::unordered_map<std::uint64_t, remote_peer> peers_;
};

}  // namespace farside
