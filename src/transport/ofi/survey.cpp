// The plug-in's entry: which provider to use, what it promises, and which of its domains are rails.
#include <algorithm>
#include <cstring>
#include <functional>

#include "base/memory.hpp"
#include "base/text.hpp"
#include "transport/ofi/adapter.hpp"
#include "transport/ofi/start.hpp"
#include "transport/rdma/choice.hpp"
#include "transport/rdma/locality.hpp"

namespace farside::ofi {
namespace {

using rdma::lowest_layer;
using rdma::needs_no_hardware;

constexpr std::uint64_t with_rma = FI_RMA | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr std::uint64_t after_writes = FI_ORDER_SAW | FI_ORDER_RMA_WAW;

struct demand {
    std::uint64_t caps = 0;
    std::uint64_t order = 0;
    bool delivery = false;
};

// Best first. Order comes before atomics, which cost rxm its order: every signal needs the one, and only
// regions that ask for them use the other.
constexpr std::array<demand, 7> demands{{{with_rma | FI_ATOMIC, after_writes, true},
                                         {with_rma | FI_ATOMIC, after_writes, false},
                                         {with_rma, after_writes, true},
                                         {with_rma, after_writes, false},
                                         {with_rma | FI_ATOMIC, 0, true},
                                         {with_rma, 0, true},
                                         {}}};

void (*at_exit)() = nullptr;

// It runs after the program's exit handlers, which may still communicate, and before libfabric's destructor.
[[gnu::destructor]] void leave() {
    if (at_exit != nullptr) at_exit();
}

// Verbs completes a write when the adapter has it, whatever is asked, and rxd never looks at the flag.
bool delivers_as_asked(std::string_view provider) {
    return lowest_layer(provider) != "verbs" && !provider.ends_with("ofi_rxd");
}

// Whether its descriptor does. That of psm3, for one, becomes readable only through the caller's own polling.
bool wakes_for_arrivals(std::string_view provider) {
    constexpr std::array<std::string_view, 5> known{"tcp", "net", "sockets", "udp", "verbs"};
    return std::ranges::count(known, lowest_layer(provider)) > 0;
}

// Some providers, such as opx, answer with their own order, whatever was asked.
bool meets(const fi_info& offer, const demand& wanted) {
    std::uint64_t kept = offer.tx_attr->msg_order & offer.rx_attr->msg_order;
    if ((kept & FI_ORDER_WAW) != 0) kept |= FI_ORDER_RMA_WAW;
    return (kept & wanted.order) == wanted.order && (offer.caps & wanted.caps) == wanted.caps;
}

owned<fi_info> offers_for(const demand& wanted, const char* provider = nullptr) {
    const owned<fi_info> hints{fi_allocinfo()};
    if (!hints) throw std::bad_alloc{};
    hints->caps = FI_MSG | FI_SEND | FI_RECV | wanted.caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
    hints->ep_attr->type = FI_EP_RDM;
    hints->ep_attr->max_msg_size = 64 * kib;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS | wanted.order;
    hints->tx_attr->op_flags = wanted.delivery ? FI_DELIVERY_COMPLETE : 0;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    if (provider != nullptr) hints->fabric_attr->prov_name = strdup(provider);
    const std::uint32_t version =
        std::min<std::uint32_t>(fi_version(), FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION));
    owned<fi_info> offers;
    open_into(offers, [&](auto made) { return fi_getinfo(version, nullptr, nullptr, 0, hints.get(), made); });
    return offers;
}

// Order is promised for each byte alone, so no read stands for earlier writes, and atomics are the domain's
// own.
rdma_capabilities promised_by(const fi_info& offer, const demand& met) {
    const bool has_rma = (met.caps & FI_RMA) != 0;
    // Half of the data names the connection. Slingshot has it for writes only if a variable says so.
    const bool has_data =
        offer.domain_attr->cq_data_size >= 8 && lowest_layer(offer.fabric_attr->prov_name) != "cxi";
    return {.has_write = has_rma,
            .has_read = has_rma,
            .has_atomics = (met.caps & FI_ATOMIC) != 0,
            .has_immediates = has_rma && has_data,
            .completion_is_remote = met.delivery,
            .sends_follow_writes = met.order == after_writes,
            .immediates_tell_size = fi_version() >= FI_VERSION(1, 18),
            .immediates_need_data = true};  // The shm provider of 1.17 never completes an empty write.
}

std::string device_of(const fi_info& offer) {
    const bool has_name =
        offer.nic != nullptr && offer.nic->device_attr != nullptr && offer.nic->device_attr->name != nullptr;
    return has_name ? offer.nic->device_attr->name : offer.domain_attr->name;
}

std::uint8_t distance_of(const fi_info& offer, const cpu_set_t& cores) {
    if (offer.nic == nullptr || offer.nic->bus_attr == nullptr ||
        offer.nic->bus_attr->bus_type != FI_BUS_PCI) {
        return 0;
    }
    const fi_pci_attr& at = offer.nic->bus_attr->attr.pci;
    return rdma::distance_to(text("/sys/bus/pci/devices/{:04x}:{:02x}:{:02x}.{:x}", at.domain_id, at.bus_id,
                                  at.device_id, at.function_id),
                             cores);
}

class survey final : public rdma::survey {
public:
    explicit survey(const rdma::survey_order& order) : order_{order} {
        if (order.at_exit != nullptr) at_exit = order.at_exit;
        static const bool may_hook = !start_without_hooks();
        const owned<fi_info> all = offers_for({});
        std::vector<std::string> providers;
        for (const fi_info* each = all.get(); each != nullptr; each = each->next) {
            if (std::ranges::count(providers, each->fabric_attr->prov_name) == 0) {
                providers.emplace_back(each->fabric_attr->prov_name);
            }
        }
        std::stable_partition(providers.begin(), providers.end(), std::not_fn(needs_no_hardware));
        for (const std::string& provider : providers) {
            if (const auto cause = rdma::objection_to(provider, may_hook, order.chosen); !cause.empty()) {
                devices.push_back({provider, "provider", std::string{cause}});
            } else if (!adapters.empty()) {
                devices.push_back(
                    {provider, "provider",
                     text("{} comes first, and FI_PROVIDER chooses another", chosen_provider_)});
            } else {
                add_provider(provider);
            }
        }
    }

private:
    void add_provider(const std::string& provider) {
        for (const demand& wanted : demands) {
            if (wanted.delivery && !delivers_as_asked(provider)) continue;
            const owned<fi_info> offers = offers_for(wanted, provider.c_str());
            std::vector<const fi_info*> domains;
            for (const fi_info* each = offers.get(); each != nullptr; each = each->next) {
                const auto is_same = [&](const fi_info* other) {
                    return device_of(*other) == device_of(*each);
                };
                if (each->fabric_attr->prov_name == provider && meets(*each, wanted) &&
                    std::ranges::none_of(domains, is_same)) {
                    domains.push_back(each);
                }
            }
            if (domains.empty()) continue;
            std::stable_partition(domains.begin(), domains.end(),
                                  [](const fi_info* each) { return device_of(*each) != "lo"; });
            for (const fi_info* each : domains) add_domain(*each, wanted);
            chosen_provider_ = provider;
            dialect =
                text("{} {} {} {} {}", provider, adapters.empty() ? 0 : adapters.front()->has.message_bytes,
                     wanted.caps, wanted.order, domains.front()->addr_format);
            return;
        }
    }

    void add_domain(const fi_info& offer, const demand& met) {
        const std::string provider = offer.fabric_attr->prov_name;
        const std::array<std::string, 2> names{device_of(offer), offer.domain_attr->name};
        device& line = devices.emplace_back(device{names[0], provider});
        if (!rdma::is_wanted(order_.chosen, names)) {
            line.passed_over_because = "FARSIDE_RAILS leaves it out";
        } else if (needs_no_hardware(provider) && order_.chosen.rails.empty() && !adapters.empty()) {
            // It lists every interface, whether or not that leads anywhere.
            line.passed_over_because = "this provider gets one rail, unless FARSIDE_RAILS names more";
        }
        if (!line.passed_over_because.empty()) return;

        owned<fi_info> own{fi_dupinfo(&offer)};
        if (!own) throw std::bad_alloc{};
        own->tx_attr->op_flags = 0;  // Each post says what it needs.
        rdma::adapter& made = *adapters.emplace_back(
            std::make_unique<adapter>(std::move(own), promised_by(offer, met), wakes_for_arrivals(provider)));
        made.name = text("{} ({})", names[0], provider);
        made.has.distance = distance_of(offer, order_.cores);
    }

    const rdma::survey_order order_;
    std::string chosen_provider_;
};

}  // namespace
}  // namespace farside::ofi

farside::rdma::survey* farside_survey(const farside::rdma::survey_order& order) try {
    return new farside::ofi::survey{order};
} catch (const std::exception&) {
    return nullptr;
}
