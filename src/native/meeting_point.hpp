// Sockets for a rendezvous, with a deadline.
#pragma once

#include <poll.h>

#include <farside/types.hpp>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "transport/tcp/address.hpp"
#include "transport/transport.hpp"

namespace farside::native {

class meeting_point {
public:
    // Throws unless it is a host that can be found, and a port.
    explicit meeting_point(std::string_view address);

    // Throws unless it can listen on one of the addresses.
    std::vector<descriptor> listen() const;
    // Tries each address once. On failure errno has the cause.
    descriptor connect(deadline limit) const;

    const std::string& name() const { return name_; }  // In quotes.

private:
    std::string name_;
    std::vector<tcp::ip_address> addresses_;
    std::uint16_t port_ = 0;
    bool is_own_name_ = false;
};

// These return false at the deadline, and the last two also if the connection has ended.
bool await_any(std::span<pollfd> sockets, deadline limit);
bool read_all(const descriptor& socket, mutable_bytes into, deadline limit);
bool write_all(const descriptor& socket, const_bytes data, deadline limit);

}  // namespace farside::native
