#include "transport/tcp/dialer.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>

#include "base/backoff.hpp"
#include "base/error.hpp"
#include "transport/tcp/socket_link.hpp"

namespace farside::tcp {
namespace {

bool is_connected(const descriptor& socket) {
    sockaddr_in6 peer{};
    socklen_t size = sizeof peer;
    return getpeername(socket.number(), reinterpret_cast<sockaddr*>(&peer), &size) == 0;
}

// While the greeting is awaited nothing may be sent, so the kernel has to find out that the rail is silent.
void probe_while_idle(const descriptor& socket, std::chrono::nanoseconds timeout) {
    const auto seconds =
        static_cast<int>(std::clamp<std::int64_t>(timeout / std::chrono::seconds{5}, 1, 3600));
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT,
               static_cast<int>(timeout / std::chrono::milliseconds{1} * 3 / 4));
}

}  // namespace

std::string dialer::attempt::rail() const {
    const std::string place = text("{} port {}", way.to.ip.to_string(), way.to.port);
    return source != nullptr ? text("{} ({})", source->interface, place) : place;
}

dialer::dialer(std::span<const local_address> own, const contact& peer, bool same_stack,
               std::string peer_name, std::chrono::nanoseconds timeout)
    : own_{own},
      peer_id_{peer.id},
      peer_name_{std::move(peer_name)},
      timeout_{timeout},
      deadline_ns_{now_ns() + timeout.count() / 4 * 3} {
    store(key_and_filler_.data(), peer.key);
    for (const route& way : pair_rails(own, peer.doors(), same_stack)) {
        dial(attempts_.emplace_back(attempt{way, way.from}));
    }
}

void dialer::dial(attempt& next) {
    const local_address* from = next.way.from;
    const socket_address target{next.way.to.ip, next.way.to.port,
                                from != nullptr ? from->interface_index : 0};
    next.heard_bytes = next.key_bytes_sent = 0;
    next.peer_is_known = false;
    next.redial_ns = 0;
    next.socket = open_socket(target.family());
    if (!next.socket) return setback(next, describe_errno(errno), errno != EMFILE && errno != ENFILE);
    probe_while_idle(next.socket, timeout_);
    if (from != nullptr) {
        const socket_address source{from->ip, 0, from->interface_index};
        set_option(next.socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);  // Or each peer would use up a port.
        if (bind(next.socket.number(), source.get(), source.size()) != 0) {
            return setback(next, describe_errno(errno), true);
        }
    }
    if (::connect(next.socket.number(), target.get(), target.size()) != 0 && errno != EINPROGRESS &&
        errno != EINTR) {
        return setback(next, describe_errno(errno), true);
    }
    if (from != nullptr) return;
    const auto chosen = ip_address::of(socket_address::of_socket(next.socket.number()).get());
    const auto source =
        std::find_if(own_.begin(), own_.end(), [&](const auto& each) { return each.ip == chosen; });
    if (source == own_.end()) return;
    next.source = &*source;
    if (source->unused_because != nullptr) setback(next, source->unused_because, true);
}

void dialer::setback(attempt& next, std::string cause, bool is_final) const {
    constexpr std::int64_t pause_ns = 10'000'000;
    const std::int64_t now = now_ns();
    next.setback = std::move(cause);
    next.socket = {};
    next.redial_ns = is_final || now >= deadline_ns_ ? 0 : now + pause_ns;
}

bool dialer::advance(attempt& next, std::int64_t now) {
    if (next.redial_ns != 0 && now >= next.redial_ns) dial(next);
    if (!next.socket) return false;

    const bool sends_key = next.peer_is_known && next.key_bytes_sent < key_and_filler_.size();
    const std::ptrdiff_t moved =
        sends_key ? write_some(next.socket, std::span{key_and_filler_}.subspan(next.key_bytes_sent))
                  : read_some(next.socket,
                              std::as_writable_bytes(std::span{&next.heard, 1}).subspan(next.heard_bytes));
    if (moved < 0) {
        // A listener drops those that are slow with the key, and that says nothing of the next attempt.
        const bool was_dropped = next.peer_is_known && (moved == -ECONNRESET || moved == -EPIPE);
        if (was_dropped && !std::exchange(next.was_dropped, true)) {
            deadline_ns_ = std::max(deadline_ns_, now + timeout_.count() / 2);
        }
        const bool loses_large_packets = next.peer_is_known && moved == -ETIMEDOUT;
        setback(next,
                loses_large_packets ? "it loses large packets (check the MTU)"
                                    : describe_errno(static_cast<int>(-moved)),
                !was_dropped);
        return false;
    }
    // What accepts in the peer's own subnet is the peer, and it may be stopped. Elsewhere it may be a proxy.
    if (moved == 0 && now >= deadline_ns_ &&
        !((next.way.from != nullptr || next.peer_is_known) && is_connected(next.socket))) {
        setback(next, "no answer", true);
    }
    (sends_key ? next.key_bytes_sent : next.heard_bytes) += static_cast<std::size_t>(moved);
    if (next.heard_bytes < sizeof(greeting)) return false;

    next.heard_bytes = 0;
    if (next.heard.id != peer_id_) {
        setback(next, "another process answered", true);
    } else if (next.heard.says == greeting::kind::out_of_descriptors) {
        setback(next, "it has too many open files (raise `ulimit -n`)", false);
    } else {
        next.peer_is_known = true;
        return next.heard.says == greeting::kind::admitted || advance(next, now);
    }
    return false;
}

std::unique_ptr<link> dialer::take_link() {
    const std::int64_t now = now_ns();
    for (attempt& next : attempts_) {
        if (!advance(next, now)) continue;
        set_option(next.socket, SOL_SOCKET, SO_KEEPALIVE, 0);
        set_option(next.socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
        auto made = std::make_unique<socket_link>(std::move(next.socket),
                                                  next.source != nullptr ? next.source->interface : "routed",
                                                  text("{} over {}", peer_name_, next.rail()), timeout_);
        for (attempt& other : attempts_) {
            if (other.way.to.rail == next.way.to.rail) setback(other, "", true);
        }
        return made;
    }
    return nullptr;
}

bool dialer::is_trying() const {
    return std::any_of(attempts_.begin(), attempts_.end(),
                       [](const attempt& each) { return each.is_open(); });
}

std::string dialer::failure() const {
    std::string causes = attempts_.empty() ? " It has no address that could be reached from here." : "";
    for (const attempt& each : attempts_) causes += text(" Over {}: {}.", each.rail(), each.setback);
    return text("cannot connect to {}.{} Check that it runs, the firewall, FARSIDE_PORTS and FARSIDE_RAILS.",
                peer_name_, causes);
}

}  // namespace farside::tcp
