#include "engine/network.hpp"

#include "base/machine.hpp"

namespace farside {

network::network(progress& waiting, std::string name) : progress_{waiting}, name_{std::move(name)} {
    progress_.serve_also(transport_);
}

network_card network::listen(bool beyond_loopback) {
    network_card own{
        .contact = transport_.listen(beyond_loopback), .machine = machine_id(), .cores = allowed_cores()};
    text("{} on {}", name_, host_name()).copy(own.name.data(), own.name.size() - 1);
    return own;
}

remote_peer& network::meet(const network_card& who) {
    const auto dial = [this, contact = who.contact, name = std::string{who.name.data()}] {
        return transport_.dial(contact, name);
    };
    const std::lock_guard guard{peers_lock_};
    return peers_.try_emplace(who.contact.id, dial, progress_).first->second;
}

void network::drain() {
    const std::lock_guard guard{peers_lock_};
    for (auto& [id, each] : peers_) each.drain();
}

}  // namespace farside
