#include "tested_network.hpp"

#include "engine/runtime.hpp"
#include "transport/hostile/endpoint.hpp"

namespace {

using namespace farside;

class overstating_endpoint final : public hostile::endpoint {
public:
    using endpoint::endpoint;

    capabilities declared() const override {
        capabilities claimed = endpoint::declared();
        claimed.rdma.completion_is_remote |= is_without("read_back");
        claimed.rdma.atomics_are_coherent |= is_without("one_adapter");
        claimed.rdma.places_in_order |= is_without("last_byte_apart");
        claimed.rdma.sends_follow_writes |= is_without("wait_for_writes");
        return claimed;
    }
};

const overstating_endpoint* made = nullptr;

const auto replaced =
    std::exchange(network::make_transport,
                  [](network_kind /*kind*/, const hostility& chosen) -> std::unique_ptr<network_transport> {
                      auto transport = std::make_unique<overstating_endpoint>(chosen);
                      made = transport.get();
                      return transport;
                  });

}  // namespace

std::array<posts, 3> take_posts_by_adapter() {
    static std::array<std::array<std::uint64_t, 6>, 3> before{};
    std::array<posts, 3> all;
    for (std::size_t adapter = 0; adapter < all.size(); ++adapter) {
        const auto fresh = [&](std::size_t kind) {
            const std::uint64_t now = made->counts()[adapter][kind];
            return now - std::exchange(before[adapter][kind], now);
        };
        all[adapter] = {fresh(0), fresh(1), fresh(2), fresh(3) + fresh(4), fresh(5)};
    }
    return all;
}

posts take_posts() {
    posts sum;
    for (const auto& [writes, immediates, reads, atomics, requests] : take_posts_by_adapter()) {
        sum = {sum.writes + writes, sum.immediates + immediates, sum.reads + reads, sum.atomics + atomics,
               sum.requests + requests};
    }
    return sum;
}

bool is_without(const char* mechanism) {
    const char* named = std::getenv("TEST_WITHOUT");
    return named != nullptr && named == std::string_view{mechanism};
}

bool network_has(const char* trait) {
    return (settings::get().transports.hostile.traits &
            hostility::parse(trait).value_or(hostility{}).traits) != 0;
}

void stop_agents() { runtime::get().waiting().stop_agents(); }
