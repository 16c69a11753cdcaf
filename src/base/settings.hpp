#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/hostility.hpp"

namespace farside {

// In the order of preference.
enum class network_kind : std::uint8_t { verbs, ofi, tcp, hostile, none };

constexpr std::string_view name_of(network_kind kind) {
    return std::array{"verbs", "ofi", "tcp", "hostile", "none"}[static_cast<std::size_t>(kind)];
}

struct transport_choice {
    bool shm = true;
    std::array<bool, 4> networks{true, true, true, false};  // By their kinds.
    bool is_explicit = false;
    hostility hostile;  // FARSIDE_HOSTILE. If it is on, that network takes the place of all others.

    bool allows(network_kind kind) const { return networks.at(static_cast<std::size_t>(kind)); }
    std::vector<network_kind> allowed_networks() const;
    std::string names() const;
};

struct port_range {
    std::uint16_t first = 0;  // Zero leaves the choice to the kernel.
    std::uint16_t last = 0;
};

// Every environment variable that Farside reads. docs/settings.md describes them.
struct settings {
    bool assume_host_memory = false;            // FARSIDE_ASSUME_HOST_MEMORY
    transport_choice transports;                // FARSIDE_TRANSPORTS
    std::vector<std::string> rails;             // FARSIDE_RAILS, in lower case. Empty for all.
    port_range ports;                           // FARSIDE_PORTS
    std::chrono::milliseconds timeout{30'000};  // FARSIDE_TIMEOUT
    // FARSIDE_PATIENCE
    std::optional<std::chrono::milliseconds> patience{60'000};
    bool keeps_statistics = false;  // FARSIDE_STATS
    std::string statistics_file;    // The same. Empty for none.

    // Whether FARSIDE_RAILS names that RDMA device, or a port of it.
    bool names_device(const std::string& device) const;

    // Both throw if a value is not valid. The second reads only once.
    static settings read();
    static const settings& get();

    // A line for each variable that looks like Farside's and is not.
    static std::vector<std::string> complaints();
};

}  // namespace farside
