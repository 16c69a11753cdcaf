#include "engine/network.hpp"

#include "base/machine.hpp"
#include "transport/hostile/endpoint.hpp"
#include "transport/rdma/endpoint.hpp"
#include "transport/tcp/endpoint.hpp"

namespace farside {

decltype(network::make_transport) network::make_transport =
    [](network_kind kind, const hostility& hostile) -> std::unique_ptr<network_transport> {
    if (kind == network_kind::hostile) return std::make_unique<hostile::endpoint>(hostile);
    if (kind == network_kind::tcp) return std::make_unique<tcp::endpoint>(settings::get());
    try {
        return std::make_unique<rdma::endpoint>(name_of(kind), settings::get());
    } catch (const error& failure) {
        fail(failure.code(), "{} cannot be used on {}: {}.", name_of(kind), host_name(), failure.what());
    }
};

network::network(network_kind kind, std::unique_ptr<network_transport> transport, progress& waiting,
                 std::string name)
    : kind_{kind},
      transport_{std::move(transport)},
      id_{random_number() >> 8},
      progress_{waiting},
      name_{std::move(name)} {
    progress_.serve_also(*transport_);
}

network_card network::listen(bool beyond_loopback) {
    network_card own{.id = id_,
                     .contact = transport_->listen(beyond_loopback),
                     .machine = machine_id(),
                     .cores = allowed_cores()};
    text("{} on {}", name_, host_name()).copy(own.name.data(), own.name.size() - 1);
    return own;
}

remote_peer& network::meet(const network_card& who) {
    const auto dial = [this, contact = who.contact, name = std::string{who.name.data()}] {
        return transport_->dial(contact, name);
    };
    const std::lock_guard guard{peers_lock_};
    return peers_.try_emplace(who.id, who.id, dial, progress_).first->second;
}

bool network::has_lost(std::uint64_t peer_id) {
    const std::lock_guard guard{peers_lock_};
    const auto found = peers_.find(peer_id);
    return found != peers_.end() && found->second.is_lost();
}

std::vector<remote_peer*> network::connected_peers() {
    const std::lock_guard guard{peers_lock_};
    std::vector<remote_peer*> all;
    for (auto& [id, each] : peers_) {
        if (each.is_connected()) all.push_back(&each);
    }
    return all;
}

void network::drain() {
    for (remote_peer* each : connected_peers()) each->drain();
}

}  // namespace farside
