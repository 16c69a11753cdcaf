#include "native/meeting_point.hpp"

#include <netdb.h>
#include <strings.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <memory>

#include "base/error.hpp"
#include "base/machine.hpp"
#include "transport/tcp/stream.hpp"

namespace farside::native {
namespace {

bool await_one(const descriptor& socket, short events, deadline limit) {
    pollfd only{socket.number(), events, 0};
    return await_any({&only, 1}, limit);
}

// A port in the kernel's own range can be given to the socket that is dialling it.
bool has_dialled_itself(const descriptor& socket, const tcp::ip_address& ip, std::uint16_t port) {
    const auto own = tcp::socket_address::of_socket(socket.number());
    return own.port() == port && tcp::ip_address::of(own.get()) == ip;
}

}  // namespace

meeting_point::meeting_point(std::string_view address) : name_{in_quotes(address)} {
    const std::size_t colon = address.rfind(':');
    std::string_view host = trimmed(address.substr(0, colon));
    const std::string_view port = colon == std::string_view::npos ? "" : trimmed(address.substr(colon + 1));
    const bool has_brackets = host.starts_with('[') && host.ends_with(']');
    if (has_brackets) host = host.substr(1, host.size() - 2);
    const auto [end, failure] = std::from_chars(port.data(), port.data() + port.size(), port_);
    if (failure != std::errc{} || end != port.data() + port.size() || port_ == 0 || host.empty() ||
        (!has_brackets && host.find(':') != std::string_view::npos)) {
        fail(errc::argument,
             "the rendezvous address is {}. Give a host and a port from 1 to 65535, such as node1:7000 or "
             "[fd00::1]:7000.",
             name_);
    }

    const std::string host_text{host};
    const addrinfo wanted{.ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (const int cause = getaddrinfo(host_text.c_str(), nullptr, &wanted, &first); cause != 0) {
        fail(errc::argument, "cannot find the host of the rendezvous address {}: {}.", name_,
             gai_strerror(cause));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, freeaddrinfo};
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
        const auto ip = tcp::ip_address::of(each->ai_addr);
        if (ip && std::count(addresses_.begin(), addresses_.end(), *ip) == 0) addresses_.push_back(*ip);
    }
    const auto first_label = [](const std::string& name) { return name.substr(0, name.find('.')); };
    is_own_name_ = strcasecmp(first_label(host_text).c_str(), first_label(host_name()).c_str()) == 0 &&
                   strcasecmp(first_label(host_text).c_str(), "localhost") != 0;
}

std::vector<descriptor> meeting_point::listen() const {
    std::vector<descriptor> doors;
    int cause = 0;
    // A host often knows its own name by a loopback address, and other hosts by another.
    for (const tcp::ip_address& ip : is_own_name_ ? tcp::ip_address::wildcards() : addresses_) {
        const tcp::socket_address place{ip, port_, 0};
        descriptor door = tcp::open_socket(place.family());
        tcp::set_option(door, SOL_SOCKET, SO_REUSEADDR, 1);
        tcp::set_option(door, IPPROTO_IPV6, IPV6_V6ONLY, 1);
        if (door && bind(door.number(), place.get(), place.size()) == 0 &&
            ::listen(door.number(), SOMAXCONN) == 0) {
            doors.push_back(std::move(door));
        } else if ((cause = errno) == EADDRINUSE) {
            break;
        }
    }
    if (doors.empty() || cause == EADDRINUSE) {
        fail(errc::network, "rank 0 cannot listen at {}: {}. Give a free port of rank 0's host.", name_,
             describe_errno(cause));
    }
    return doors;
}

descriptor meeting_point::connect(deadline limit) const {
    int cause = 0;
    for (const tcp::ip_address& ip : addresses_) {
        const tcp::socket_address place{ip, port_, 0};
        descriptor socket = tcp::open_socket(place.family());
        socklen_t size = sizeof cause;
        if (!socket || (::connect(socket.number(), place.get(), place.size()) != 0 && errno != EINPROGRESS &&
                        errno != EINTR)) {
            cause = errno;
        } else if (!await_one(socket, POLLOUT,
                              std::min(limit.time(), deadline{std::chrono::seconds{3}}.time()))) {
            cause = ETIMEDOUT;
        } else if (getsockopt(socket.number(), SOL_SOCKET, SO_ERROR, &cause, &size) == 0 && cause == 0) {
            if (!has_dialled_itself(socket, ip, port_)) return socket;
            const linger at_once{1, 0};  // Or it would keep rank 0 from the port.
            setsockopt(socket.number(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
            cause = ECONNREFUSED;
        }
    }
    errno = cause;
    return {};
}

bool await_any(std::span<pollfd> sockets, deadline limit) {
    constexpr int longest_nap_ms = 20;
    while (poll(sockets.data(), sockets.size(), longest_nap_ms) <= 0) {
        if (limit.has_passed()) return false;
    }
    return true;
}

bool read_all(const descriptor& socket, mutable_bytes into, deadline limit) {
    for (std::span<std::byte> rest = into; !rest.empty();) {
        const std::ptrdiff_t moved = tcp::read_some(socket, rest);
        if (moved < 0 || (moved == 0 && !await_one(socket, POLLIN, limit))) return false;
        rest = rest.subspan(static_cast<std::size_t>(moved));
    }
    return true;
}

bool write_all(const descriptor& socket, const_bytes data, deadline limit) {
    for (byte_view rest = data; !rest.empty();) {
        const std::ptrdiff_t moved = tcp::write_some(socket, rest);
        if (moved < 0 || (moved == 0 && !await_one(socket, POLLOUT, limit))) return false;
        rest = rest.subspan(static_cast<std::size_t>(moved));
    }
    return true;
}

}  // namespace farside::native
