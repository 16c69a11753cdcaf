#include "transport/rdma/choice.hpp"

#include <strings.h>

#include <algorithm>
#include <bit>

#include "base/text.hpp"

namespace farside::rdma {
namespace {

bool is_emulated(const port_offer& port) { return port.family != rdma_family::verbs; }

// The values are single bits, in the order of the table.
template <std::size_t Size>
double decode(unsigned code, const std::array<double, Size>& table) {
    const auto index = static_cast<std::size_t>(std::countr_zero(code));
    return index < Size ? table[index] : 0;
}

// What is known of the port alone.
std::string_view objection_to(const port_offer& port, const settings& chosen) {
    if (!is_wanted(chosen, port.names)) return "FARSIDE_RAILS leaves it out";
    if (!port.has_shared_receives) return "it has no shared receive queue";
    if (!is_emulated(port) || chosen.transports.is_explicit || chosen.names_device(port.device)) return "";
    return port.family == rdma_family::software
               ? "it is software, and neither FARSIDE_RAILS names it nor FARSIDE_TRANSPORTS verbs"
               : "its verbs are software, and neither FARSIDE_RAILS names it nor FARSIDE_TRANSPORTS verbs";
}

// The host MPI is likely to use the best network, and a lesser one is there for storage or management.
std::string rival_of(const port_offer& port, std::span<const port_offer> ports, const settings& chosen) {
    for (const port_offer& other : ports) {
        if (other.family == rdma_family::software) continue;
        // Whoever names verbs wants a port that verbs can use.
        if (chosen.transports.is_explicit && (is_emulated(other) || !other.has_shared_receives)) continue;
        if (other.family == rdma_family::omni_path && port.family != other.family) {
            return text("{} is this host's fabric", other.device);
        }
        if (is_emulated(port) && !is_emulated(other)) return text("{} has verbs in hardware", other.device);
        if (port.gigabits > 0 && other.gigabits > 2 * port.gigabits) {
            return text("it has {} Gb/s, and {} has {}", port.gigabits, other.device, other.gigabits);
        }
    }
    return "";
}

}  // namespace

bool is_wanted(const settings& chosen, std::span<const std::string> names) {
    const auto is_same = [](const std::string& one, const std::string& other) {
        return strcasecmp(one.c_str(), other.c_str()) == 0;
    };
    return chosen.rails.empty() || std::find_first_of(names.begin(), names.end(), chosen.rails.begin(),
                                                      chosen.rails.end(), is_same) != names.end();
}

double gigabits_of(unsigned speed, unsigned width) {
    constexpr std::array<double, 9> of_lane{2.5, 5, 10, 10, 14, 25, 50, 100, 200};  // From SDR to XDR.
    constexpr std::array<double, 5> lanes{1, 4, 8, 12, 2};
    return decode(speed, of_lane) * decode(width, lanes);
}

std::vector<std::string> choose_ports(std::span<const port_offer> ports, const std::string& fabric,
                                      const settings& chosen) {
    std::vector<std::string> causes;
    for (const port_offer& port : ports) {
        std::string& cause = causes.emplace_back(objection_to(port, chosen));
        if (!cause.empty() || !chosen.rails.empty()) continue;
        cause = !fabric.empty() && chosen.transports.allows(network_kind::ofi)
                    ? text("{} is this host's fabric", fabric)
                    : rival_of(port, ports, chosen);
        if (!cause.empty()) cause += ", and FARSIDE_RAILS does not name this one";
    }
    return causes;
}

bool needs_no_hardware(std::string_view provider) {
    constexpr std::array<std::string_view, 7> software{"tcp", "net", "sockets", "udp", "shm", "sm2", "lnx"};
    return std::ranges::count(software, lowest_layer(provider)) > 0;
}

// A host that has started libfabric on Slingshot runs that cache itself, and EFA has none for a caller that
// registers its own buffers. The other providers for hardware drive what verbs or the host does better.
std::string_view objection_to(std::string_view provider, bool may_hook, const settings& chosen) {
    if (lowest_layer(provider) == "cxi" || lowest_layer(provider) == "efa") return "";
    if (!chosen.transports.is_explicit) {
        return "it is neither Slingshot's nor EFA's, and FARSIDE_TRANSPORTS does not name ofi";
    }
    if (!may_hook || needs_no_hardware(provider)) return "";
    return "its registration cache could displace the host MPI's hooks in munmap, and libfabric has started "
           "already. Set FI_MR_CACHE_MONITOR to userfaultfd or disabled";
}

}  // namespace farside::rdma
