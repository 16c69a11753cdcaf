#include "transport/hostile/endpoint.hpp"

#include "base/error.hpp"

namespace farside::hostile {
namespace {

// Its links are all up, or none will be.
class ready_connector final : public connector {
public:
    std::unique_ptr<link> take_link() override {
        if (links.empty()) return nullptr;
        std::unique_ptr<link> first = std::move(links.front());
        links.pop_front();
        return first;
    }
    bool is_trying() const override { return !links.empty(); }
    std::string failure() const override { return cause; }

    std::deque<std::unique_ptr<link>> links;
    std::string cause;
};

}  // namespace

// The last is slow, so that there is one to pass over.
std::vector<std::chrono::nanoseconds> endpoint::adapter_latencies() const {
    using namespace std::chrono_literals;
    if (!chosen_.has(trait::rails)) return {1us};
    return {1us, 1us, 9us};
}

std::unique_ptr<connector> endpoint::dial(const address& peer, std::string peer_name) {
    auto made = std::make_unique<ready_connector>();
    capabilities claimed = declared();
    try {
        for (const std::chrono::nanoseconds latency : adapter_latencies()) {
            claimed.round_trip = 2 * latency;
            made->links.push_back(std::make_unique<origin_adapter>(
                rings_.link_to(load<shm::address>(peer.data())), chosen_, claimed, counts_));
            ++claimed.peer_adapter;
        }
    } catch (const error& failure) {
        made->links.clear();
        made->cause =
            text("cannot reach {} on the hostile network: {}. Run all ranks on one machine, as one user.",
                 peer_name, failure.what());
    }
    return made;
}

bool endpoint::serve(const request_server& server) {
    // A ring's handler is a plain function.
    thread_local endpoint* serving = nullptr;
    thread_local const request_server* serving_with = nullptr;
    serving = this;
    serving_with = &server;
    const auto receive = [](byte_view arrived, std::span<std::byte> reply) noexcept {
        serving->adapters_.receive(arrived, reply, *serving_with);
        return reply_tail{};
    };
    std::size_t passes = 0;
    while (passes < shm::ring::slot_count && rings_.has_requests() && rings_.serve(receive)) ++passes;
    return passes > 0;
}

}  // namespace farside::hostile
