#include "transport/tcp/reception.hpp"

#include <fcntl.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "base/backoff.hpp"
#include "base/error.hpp"
#include "base/machine.hpp"
#include "transport/tcp/stream.hpp"

namespace farside::tcp {
namespace {

descriptor accept_from(const descriptor& entrance) {
    const standard_streams_guard streams;
    return descriptor{accept4(entrance.checked_number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
}

descriptor open_spare() { return descriptor{open("/dev/null", O_RDONLY | O_CLOEXEC)}; }

}  // namespace

reception::reception(std::uint64_t id, const secret_key& key, std::chrono::nanoseconds patience)
    : id_{id}, key_{key}, patience_ns_{patience.count()}, events_{epoll_create1(EPOLL_CLOEXEC)} {
    if (!events_) fail_system("make an epoll instance");
    spare_ = open_spare();
}

std::optional<std::uint16_t> reception::open_door(const local_address& at, port_range ports) {
    for (unsigned port = ports.first; port <= ports.last; ++port) {
        const socket_address place{at.ip, static_cast<std::uint16_t>(port), at.interface_index};
        descriptor entrance = open_socket(place.family());
        if (!entrance && errno == EAFNOSUPPORT) return std::nullopt;
        if (!entrance) fail_system("open a socket");
        if (port != 0) set_option(entrance, SOL_SOCKET, SO_REUSEADDR, 1);  // The last job's may still linger.
        if (bind(entrance.number(), place.get(), place.size()) != 0 ||
            listen(entrance.number(), SOMAXCONN) != 0) {
            if (errno == EADDRINUSE || errno == EACCES) continue;
            return std::nullopt;  // Such as an IPv6 address that is still tentative.
        }
        if (!watch(entrance)) fail_system("watch a socket");
        return socket_address::of_socket(doors_.emplace_back(std::move(entrance)).number()).port();
    }
    fail(errc::network,
         "no port from {} to {} can be used on {} of {}. Give FARSIDE_PORTS a free port for each rank of a "
         "host.",
         ports.first, ports.last, at.interface, host_name());
}

void reception::close_doors() {
    while (has_strangers()) release(strangers_.begin());
    doors_.clear();
}

bool reception::watch(const descriptor& socket) {
    epoll_event interest{EPOLLIN, {.fd = socket.number()}};
    return epoll_ctl(events_.checked_number(), EPOLL_CTL_ADD, socket.number(), &interest) == 0;
}

std::vector<descriptor> reception::attend() {
    std::vector<descriptor> admitted;
    std::array<epoll_event, 32> ready{};
    const int count = epoll_wait(events_.checked_number(), ready.data(), ready.size(), 0);
    for (const epoll_event& event : std::span{ready}.first(static_cast<std::size_t>(std::max(count, 0)))) {
        const int number = event.data.fd;
        const auto entrance = std::find_if(doors_.begin(), doors_.end(),
                                           [&](const auto& each) { return each.number() == number; });
        if (entrance != doors_.end()) accept_at(*entrance);
        const auto visitor = std::find_if(strangers_.begin(), strangers_.end(),
                                          [&](const auto& each) { return each.socket.number() == number; });
        if (visitor != strangers_.end()) hear(visitor, admitted);
    }
    while (has_strangers() && now_ns() - strangers_.front().since_ns > patience_ns_) {
        release(strangers_.begin());
    }
    return admitted;
}

// An origin that is dropped to make room dials again.
void reception::accept_at(const descriptor& entrance) {
    descriptor socket = accept_from(entrance);
    if (!socket && (errno == EMFILE || errno == ENFILE)) return turn_away(entrance);
    if (!socket || !greet(socket, greeting::kind::wants_key) || !watch(socket)) return;
    if (strangers_.size() == most_strangers) release(strangers_.begin());
    strangers_.push_back({std::move(socket), now_ns()});
}

void reception::turn_away(const descriptor& entrance) {
    constexpr std::int64_t time_to_show_key_ns = 100'000'000;
    if (has_strangers() && now_ns() - strangers_.front().since_ns > time_to_show_key_ns) {
        release(strangers_.begin());
        return;
    }
    spare_ = {};
    if (const descriptor socket = accept_from(entrance)) {
        greet(socket, greeting::kind::out_of_descriptors);
    } else {
        std::this_thread::sleep_for(std::chrono::microseconds{200});  // The door stays readable.
    }
    spare_ = open_spare();
}

void reception::hear(const stranger_place& visitor, std::vector<descriptor>& admitted) {
    std::array<std::byte, sizeof key_ + filler_bytes> message;
    store(message.data(), visitor->shown);
    const std::ptrdiff_t arrived =
        read_some(visitor->socket, std::span{message}.subspan(visitor->shown_bytes));
    visitor->shown = load<secret_key>(message.data());
    if (arrived >= 0 && (visitor->shown_bytes += static_cast<std::size_t>(arrived)) < sizeof key_) return;
    // Both halves are compared at once, so the time taken tells nothing.
    const bool is_right =
        arrived >= 0 && ((visitor->shown[0] ^ key_[0]) | (visitor->shown[1] ^ key_[1])) == 0;
    if (is_right && visitor->shown_bytes < message.size()) return;
    descriptor socket = release(visitor);
    if (is_right && greet(socket, greeting::kind::admitted)) admitted.push_back(std::move(socket));
}

descriptor reception::release(const stranger_place& visitor) {
    descriptor socket = std::move(visitor->socket);
    strangers_.erase(visitor);
    epoll_ctl(events_.checked_number(), EPOLL_CTL_DEL, socket.number(), nullptr);
    return socket;
}

// A new socket's buffer always has room for it.
bool reception::greet(const descriptor& socket, greeting::kind says) const {
    const greeting words{id_, says};
    byte_view left = std::as_bytes(std::span{&words, 1});
    for (std::ptrdiff_t written = 0; !left.empty(); left = left.subspan(static_cast<std::size_t>(written))) {
        if ((written = write_some(socket, left)) <= 0) return false;
    }
    return true;
}

}  // namespace farside::tcp
