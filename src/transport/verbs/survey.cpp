// The plug-in's entry: which ports there are, and which of them are rails.
#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "transport/rdma/choice.hpp"
#include "transport/rdma/locality.hpp"
#include "transport/tcp/rails.hpp"
#include "transport/verbs/adapter.hpp"

namespace farside::verbs {
namespace {

using port_name = std::pair<ibv_context*, std::uint8_t>;
using fabric = place::fabric;

// The manager knows which port an address belongs to. Each gets its first IPv4 address, or else an IPv6 one.
std::map<port_name, tcp::local_address> addresses_of_ports() {
    std::vector<tcp::local_address> all = tcp::addresses_of_host();
    std::ranges::stable_sort(all, {}, [](const auto& each) {
        return std::pair{!each.ip.is_v4(), each.ip.is_link_local()};
    });
    std::map<port_name, tcp::local_address> found;
    const owned<rdma_event_channel> events{rdma_create_event_channel()};
    for (const tcp::local_address& each : all) {
        const owned<rdma_cm_id> id = events && !each.is_loopback ? new_id(events.get()) : nullptr;
        sockaddr_storage address = place{each.ip}.for_manager(each.interface_index);
        if (id && rdma_bind_addr(id.get(), reinterpret_cast<sockaddr*>(&address)) == 0) {
            found.try_emplace({id->verbs, id->port_num}, each);
        }
    }
    return found;
}

class survey final : public rdma::survey {
public:
    explicit survey(const rdma::survey_order& order) : order_{order} {
        dialect = "verbs";
        // Older kernels would let the parent of a fork lose the pages that an adapter is using.
        if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) ibv_fork_init();
        const owned<ibv_device*> listed{ibv_get_device_list(nullptr)};
        if (!listed || *listed == nullptr) return;
        contexts_.reset(rdma_get_devices(nullptr));
        const std::string cause =
            contexts_ ? "it cannot be opened"
                      : text("the connection manager cannot be used ({})", describe_errno(errno));
        if (contexts_) addresses_ = addresses_of_ports();
        for (ibv_device** each = listed.get(); *each != nullptr; ++each) {
            ibv_context** context = contexts_.get();
            while (context != nullptr && *context != nullptr &&
                   std::strcmp((*context)->device->name, (*each)->name) != 0) {
                ++context;
            }
            if (context != nullptr && *context != nullptr) {
                add_device(**context);
            } else {
                devices.push_back(
                    {(*each)->name, "", cause + ". Check /dev/infiniband, and that rdma_ucm is loaded"});
            }
        }
        choose_rails();
    }
    survey(const survey&) = delete;
    survey& operator=(const survey&) = delete;
    ~survey() override { adapters.clear(); }

private:
    void add_device(ibv_context& context) {
        ibv_device_attr limits{};
        ibv_query_device(&context, &limits);
        for (std::uint8_t port = 1; port <= limits.phys_port_cnt; ++port) add_port(context, limits, port);
    }

    void add_port(ibv_context& context, const ibv_device_attr& limits, std::uint8_t port) {
        ibv_port_attr state{};
        ibv_query_port(&context, port, &state);
        const ibv_transport_type transport = context.device->transport_type;
        const fabric of = transport == IBV_TRANSPORT_IWARP              ? fabric::iwarp
                          : state.link_layer == IBV_LINK_LAYER_ETHERNET ? fabric::roce
                                                                        : fabric::infiniband;
        adapter::site site{&context, limits, state.max_msg_sz, {.of = of}, 0};
        std::vector<std::string> names{context.device->name, text("{}:{}", context.device->name, port)};
        device& line = devices.emplace_back(device{names[limits.phys_port_cnt > 1 ? 1 : 0]});
        line.kind = std::array{"RoCE", "iWARP", "InfiniBand"}[static_cast<std::size_t>(of)];

        const auto address = addresses_.find({&context, port});
        if (address != addresses_.end()) {
            const tcp::local_address& own = address->second;
            site.at = {own.ip, 0, of, static_cast<std::uint8_t>(own.prefix_bits)};
            site.scope = own.interface_index;
            names.push_back(own.interface);
            line.kind += text(", {} on {}", own.ip.to_string(), own.interface);
        } else if (of == fabric::infiniband) {
            ibv_gid gid{};
            __be16 partition = 0;
            ibv_query_gid(&context, port, 0, &gid);
            ibv_query_pkey(&context, port, 0, &partition);
            site.at = {load<tcp::ip_address>(gid.raw), 0, fabric::infiniband_by_gid, 64};
            site.scope = partition;
        }

        line.passed_over_because = transport != IBV_TRANSPORT_IB && transport != IBV_TRANSPORT_IWARP
                                       ? "it has no reliable connections"
                                   : state.state != IBV_PORT_ACTIVE ? "its port is down"
                                   : address == addresses_.end() && of != fabric::infiniband
                                       ? "it has no IP address"
                                       : "";
        if (!line.passed_over_because.empty()) return;
        candidates_.push_back({site, devices.size() - 1});
        offers_.push_back({names.front(), names, family_of_rdma_device(names.front()),
                           rdma::gigabits_of(state.active_speed, state.active_width), limits.max_srq > 0});
    }

    void choose_rails() {
        const std::vector<std::string> causes =
            rdma::choose_ports(offers_, adapter_for_libfabric(), order_.chosen);
        for (std::size_t index = 0; index < causes.size(); ++index) {
            const auto& [site, line] = candidates_[index];
            devices[line].passed_over_because = causes[index];
            if (!causes[index].empty()) continue;
            rdma::adapter& made = *adapters.emplace_back(std::make_unique<adapter>(site, order_.chosen));
            made.name = devices[line].name;
            made.has.distance =
                rdma::distance_to(text("{}/device", site.device->device->ibdev_path), order_.cores);
        }
    }

    struct candidate {
        adapter::site site;
        std::size_t line;  // Among the devices.
    };

    std::vector<candidate> candidates_;
    std::vector<rdma::port_offer> offers_;  // One for each of those.
    const rdma::survey_order order_;
    owned<ibv_context*> contexts_;
    std::map<port_name, tcp::local_address> addresses_;
};

}  // namespace
}  // namespace farside::verbs

farside::rdma::survey* farside_survey(const farside::rdma::survey_order& order) try {
    return new farside::verbs::survey{order};
} catch (const std::exception&) {
    return nullptr;
}
