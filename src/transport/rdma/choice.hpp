// Which of a host's ports and providers carry Farside's traffic. Nothing here looks at a device.
#pragma once

#include <span>

#include "base/machine.hpp"
#include "base/settings.hpp"

namespace farside::rdma {

// Whether FARSIDE_RAILS allows what goes by those names.
bool is_wanted(const settings& chosen, std::span<const std::string> names);

// A port that is active and has an address.
struct port_offer {
    std::string device;
    std::vector<std::string> names;  // The device's, the port's and its interface's.
    rdma_family family = rdma_family::verbs;
    double gigabits = 0;  // In a second. Zero if it is not known.
    bool has_shared_receives = true;
};

// From active_speed and active_width, as verbs encodes them.
double gigabits_of(unsigned speed, unsigned width);

// For each port, why verbs passes it over, or nothing. `fabric` names an adapter of this host that only
// libfabric drives, if there is one.
std::vector<std::string> choose_ports(std::span<const port_offer> ports, const std::string& fabric,
                                      const settings& chosen);

// A provider's name lists its layers, with the lowest first.
constexpr std::string_view lowest_layer(std::string_view provider) {
    return provider.substr(0, provider.find(';'));
}
bool needs_no_hardware(std::string_view provider);

// Why ofi passes a provider over, or nothing. `may_hook` is whether libfabric's registration cache would
// patch munmap.
std::string_view objection_to(std::string_view provider, bool may_hook, const settings& chosen);

}  // namespace farside::rdma
