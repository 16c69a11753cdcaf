#include "transport/tcp/address.hpp"

#include <arpa/inet.h>

#include "base/memory.hpp"

namespace farside::tcp {
namespace {

constexpr ip_address v4_prefix{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};
constexpr std::size_t v4_start = 12;

}  // namespace

std::optional<ip_address> ip_address::of(const sockaddr* address) {
    ip_address found = v4_prefix;
    if (address != nullptr && address->sa_family == AF_INET) {
        store(&found.bytes[v4_start], load<sockaddr_in>(address).sin_addr);
    } else if (address != nullptr && address->sa_family == AF_INET6) {
        store(found.bytes.data(), load<sockaddr_in6>(address).sin6_addr);
    } else {
        return std::nullopt;
    }
    return found;
}

std::vector<ip_address> ip_address::wildcards() { return {v4_prefix, {}}; }

bool ip_address::is_v4() const { return shares_prefix(v4_prefix, 8 * v4_start); }

bool ip_address::is_link_local() const { return shares_prefix({{0xfe, 0x80}}, 10); }

bool ip_address::shares_prefix(const ip_address& other, unsigned bits) const {
    for (unsigned bit = 0; bit < bits; ++bit) {
        if (((bytes[bit / 8] ^ other.bytes[bit / 8]) & 0x80 >> bit % 8) != 0) return false;
    }
    return true;
}

std::string ip_address::to_string() const {
    std::array<char, INET6_ADDRSTRLEN> letters{};
    return inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? v4_start : 0], letters.data(),
                     letters.size());
}

socket_address::socket_address(const ip_address& ip, std::uint16_t port, unsigned interface_index) {
    if (ip.is_v4()) {
        store(&storage_, sockaddr_in{AF_INET, htons(port), load<in_addr>(&ip.bytes[v4_start])});
    } else {
        storage_ = {AF_INET6, htons(port), 0, load<in6_addr>(ip.bytes.data()),
                    ip.is_link_local() ? interface_index : 0};
    }
}

socket_address socket_address::of_socket(int socket) {
    socket_address bound;
    socklen_t size = sizeof bound.storage_;
    getsockname(socket, reinterpret_cast<sockaddr*>(&bound.storage_), &size);
    return bound;
}

}  // namespace farside::tcp
