#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace farside::tcp {

// An IPv4 address is kept in its IPv6 form, ::ffff:a.b.c.d.
struct ip_address {
    std::array<std::uint8_t, 16> bytes{};

    // Nothing for other families.
    static std::optional<ip_address> of(const sockaddr* address);

    static std::vector<ip_address> wildcards();  // One for each family.

    bool is_v4() const;
    bool is_link_local() const;  // For IPv6: it means something only together with an interface.
    bool shares_prefix(const ip_address& other, unsigned bits) const;
    std::string to_string() const;

    friend bool operator==(const ip_address&, const ip_address&) = default;
};

// The form that system calls take.
class socket_address {
public:
    socket_address() = default;
    socket_address(const ip_address& ip, std::uint16_t port, unsigned interface_index);
    static socket_address of_socket(int socket);

    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
    socklen_t size() const { return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6); }
    int family() const { return storage_.sin6_family; }
    std::uint16_t port() const { return ntohs(storage_.sin6_port); }  // Both families have it there.

private:
    sockaddr_in6 storage_{};
};

}  // namespace farside::tcp
