#include "engine/network.hpp"

#include "base/descriptor.hpp"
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
    const standard_streams_guard streams;
    network_card own{.id = id_,
                     .contact = transport_->listen(beyond_loopback),
                     .machine = machine_id(),
                     .cores = allowed_cores()};
    text("{} on {}", name_, host_name()).copy(own.name.data(), own.name.size() - 1);
    return own;
}

std::shared_ptr<remote_peer> network::meet(const network_card& who) {
    const auto dial = [this, contact = who.contact, name = std::string{who.name.data()}] {
        const standard_streams_guard streams;
        return transport_->dial(contact, name);
    };
    const std::lock_guard guard{peers_lock_};
    if (const auto found = peers_.find(who.id); found != peers_.end()) return found->second;
    return peers_.emplace(who.id, std::make_shared<remote_peer>(who.id, dial, progress_)).first->second;
}

void network::forget_ended() {
    std::vector<std::shared_ptr<remote_peer>> ended;  // They die after the lock has been released.
    const std::lock_guard guard{peers_lock_};
    for (auto each = peers_.begin(); each != peers_.end();) {
        if (each->second.use_count() > 1 || each->second->has_working_link()) {
            ++each;
        } else {
            ended.push_back(std::move(peers_.extract(each++).mapped()));
        }
    }
}

bool network::has_lost(std::uint64_t peer_id) {
    const std::lock_guard guard{peers_lock_};
    const auto found = peers_.find(peer_id);
    return found != peers_.end() && found->second->is_lost();
}

std::vector<std::shared_ptr<remote_peer>> network::connected_peers() {
    const std::lock_guard guard{peers_lock_};
    std::vector<std::shared_ptr<remote_peer>> all;
    for (auto& [id, each] : peers_) {
        if (each->is_connected()) all.push_back(each);
    }
    return all;
}

void network::drain() {
    for (const auto& each : connected_peers()) each->drain();
}

}  // namespace farside
