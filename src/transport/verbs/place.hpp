#pragma once

#include <sys/socket.h>

#include "transport/tcp/address.hpp"

namespace farside::verbs {

// Where the connection manager finds a port. It picks the GID that belongs to an IP address, of RoCE v2 if
// the port has that. As a door, this travels to peers.
struct place {
    enum class fabric : std::uint8_t { roce, iwarp, infiniband, infiniband_by_gid };

    tcp::ip_address address;  // Or a GID, for an InfiniBand port that has no IP address.
    std::uint16_t port = 0;
    fabric of = fabric::roce;
    std::uint8_t prefix_bits = 0;

    // `scope` is this host's own: the interface's index, or for a GID the partition key in network order.
    sockaddr_storage for_manager(unsigned scope) const;
    int affinity_to(const place& other) const;
};

}  // namespace farside::verbs
