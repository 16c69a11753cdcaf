#include "transport/rdma/dialer.hpp"

#include "base/text.hpp"
#include "transport/rdma/port.hpp"

namespace farside::rdma {

dialer::dialer(std::span<const std::unique_ptr<port>> ports, const contact& peer, bool speaks_alike,
               std::string peer_name)
    : network_{ports.front()->declared().name},
      peer_name_{std::move(peer_name)},
      deadline_ns_{now_ns() + ports.front()->timeout().count() / 4 * 3} {
    std::vector<int> uses(ports.size());
    for (std::uint8_t door = 0; speaks_alike && door < peer.door_count; ++door) {
        const auto merit = [&](std::size_t own) {
            return std::pair{ports[own]->device().affinity_to(peer.door(door)), -uses[own]};
        };
        std::size_t best = 0;
        for (std::size_t own = 1; own < ports.size(); ++own) best = merit(own) > merit(best) ? own : best;
        if (merit(best).first == 0) continue;
        ++uses[best];
        port& from = *ports[best];
        attempts_.push_back({std::make_unique<origin_link>(
                                 from, peer, door, text("{} over {}", peer_name_, from.device().name)),
                             &from});
    }
    if (attempts_.empty()) setbacks_ = " It has no device of a kind that could be reached from here.";
}

std::unique_ptr<link> dialer::take_link() {
    const std::int64_t now = now_ns();
    std::erase_if(attempts_, [&](attempt& each) {
        if (each.line->is_welcome()) return welcomed_.push_back(std::move(each.line)), true;
        const std::string cause = each.line->setback();
        if (cause.empty() && now < deadline_ns_) return false;
        setbacks_ += text(" Over {}: {}.", each.from->device().name, cause.empty() ? "no answer" : cause);
        return true;
    });
    if (welcomed_.empty()) return nullptr;

    // A rail that joins late has no keys to the regions that are open by then, so they are worth a wait.
    constexpr std::int64_t patience_ns = 250'000'000;
    if (first_welcome_ns_ == 0) first_welcome_ns_ = now;
    if (!attempts_.empty() && now - first_welcome_ns_ < patience_ns) return nullptr;
    std::unique_ptr<link> first = std::move(welcomed_.front());
    welcomed_.pop_front();
    return first;
}

std::string dialer::failure() const {
    return text("cannot connect to {} by {}.{} Check that it runs, the network, and FARSIDE_RAILS.",
                peer_name_, network_, setbacks_);
}

}  // namespace farside::rdma
