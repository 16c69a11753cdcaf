#include "transport/tcp/socket_link.hpp"

#include <linux/tcp.h>

#include <algorithm>
#include <cerrno>

#include "base/backoff.hpp"
#include "base/error.hpp"

namespace farside::tcp {
namespace {

constexpr int established = 1;  // The kernel's header has the whole tcp_info, but not its states.

tcp_info state_of(const descriptor& socket) {
    tcp_info state{};
    socklen_t size = sizeof state;
    getsockopt(socket.number(), IPPROTO_TCP, TCP_INFO, &state, &size);
    return state;
}

}  // namespace

socket_link::socket_link(descriptor socket, std::string interface, std::string description,
                         std::chrono::nanoseconds timeout)
    : stream_{std::move(socket)},
      round_trip_{std::chrono::microseconds{state_of(stream_.socket()).tcpi_min_rtt}},
      timeout_ns_{timeout.count()},
      interface_{std::move(interface)},
      description_{std::move(description)} {
    // Probes of a full window would otherwise thin out to one in two minutes (Linux 6.15 and later).
    constexpr int tcp_rto_max_ms = 44;
    set_option(stream_.socket(), IPPROTO_TCP, tcp_rto_max_ms,
               static_cast<int>(std::clamp<std::int64_t>(timeout_ns_ / 8'000'000, 1000, 120'000)));
}

capabilities socket_link::declared() const {
    capabilities own = tcp::declared;
    own.round_trip = round_trip_;
    return own;
}

std::byte* socket_link::open_request() {
    const bool has_room =
        stream_.flush() && (sent_ - taken_ < tcp::declared.max_in_flight || stream_.failure() != 0);
    return has_room ? stream_.space().data() + sizeof(frame) : nullptr;
}

void socket_link::send(std::size_t request_bytes, std::size_t reply_bytes, sequel next, const tails& ends) {
    reply_is_held_ = next == sequel::leaves;
    replies_[sent_++ % replies_.size()] = {reply_bytes - ends.of_reply.size(), ends.of_reply};
    store(stream_.space().data(),
          frame{static_cast<std::uint32_t>(request_bytes),
                static_cast<std::uint32_t>(reply_bytes) & 0x7fffffff, reply_is_held_});
    const byte_view tail = ends.of_request;
    const std::size_t padded_tail = round_up(tail.size(), 8);
    stream_.commit(sizeof(frame) + request_bytes - padded_tail);
    stream_.flush(tail, padded_tail - tail.size());
}

const std::byte* socket_link::take_reply() {
    if (taken_ == sent_ || !failure_.empty()) return nullptr;
    const auto [head_bytes, tail] = replies_[taken_ % replies_.size()];
    if (stream_.peek(head_bytes + tail.size()) == nullptr) stream_.flush();
    if (stream_.peek(head_bytes) == nullptr) stream_.receive(head_bytes);
    const std::byte* reply = stream_.peek(head_bytes);
    if (reply == nullptr) return nullptr;
    if (!tail.empty()) return take_reply_with_tail(head_bytes, tail);
    stream_.consume(head_bytes);
    ++taken_;
    return reply;
}

const std::byte* socket_link::take_reply_with_tail(std::size_t head_bytes, std::span<std::byte> tail) {
    const std::byte* whole = stream_.peek(head_bytes + tail.size());
    if (whole != nullptr) {
        std::memcpy(tail.data(), whole + head_bytes, tail.size());
    } else if (!stream_.receive_tail(head_bytes, tail)) {
        return nullptr;
    }
    const std::byte* reply = stream_.peek(head_bytes);
    stream_.consume(head_bytes + (whole != nullptr ? tail.size() : 0));
    ++taken_;
    return reply;
}

void socket_link::hurry() {
    if (reply_is_held_ && taken_ < sent_) send_empty_frame();
}

void socket_link::send_empty_frame() {
    if (!stream_.flush()) return;
    stream_.write_zeroes(sizeof(frame));
    reply_is_held_ = false;
}

const std::string* socket_link::failure() {
    if (stream_.failure() == 0) {
        if (const std::int64_t now = now_ns(); now >= next_check_ns_) check_rail(now);
        if (stream_.failure() == 0) return nullptr;
    }
    if (!failure_.empty()) return &failure_;
    const int cause = stream_.failure();
    if (cause == ETIMEDOUT) {
        failure_ = text(
            "lost {}: the link has gone silent. Check the network, or raise FARSIDE_TIMEOUT from {} seconds.",
            description_, static_cast<double>(timeout_ns_) / 1e9);
    } else if (cause == ECONNRESET || cause == EPIPE) {
        failure_ = text("lost {}: it has closed the connection. See why that process ended.", description_);
    } else if (stream_.socket().checked_number() < 0) {
        failure_ =
            text("lost {}: the program has closed descriptor {}, which was the connection. Leave it open.",
                 description_, stream_.socket().number());
    } else {
        failure_ = text("lost {}: {}.", description_, describe_errno(cause));
    }
    return &failure_;
}

// Only the peer's kernel has to answer, so a rank that is busy, or even stopped, is never taken for dead.
// TCP_USER_TIMEOUT would not do: it also ends a connection whose receiver merely has not been reading.
void socket_link::check_rail(std::int64_t now) {
    next_check_ns_ = now + timeout_ns_ / 32;
    const tcp_info state = state_of(stream_.socket());
    const std::int64_t silent_ns = std::int64_t{state.tcpi_last_ack_recv} * 1'000'000;
    if (state.tcpi_state != established && taken_ == sent_) return stream_.give_up(ECONNRESET);
    // A kernel does not answer every probe of its full window.
    const bool had_ignored_probes = std::exchange(ignores_probes_, state.tcpi_probes > 1);
    if (state.tcpi_unacked == 0 && state.tcpi_probes == 0) {
        unanswered_since_ns_ = 0;
        if (silent_ns > timeout_ns_ / 16) send_empty_frame();
        return;
    }
    // Checks may be far apart, and what was owed at the last may have come. The kernel's clock is coarse.
    constexpr std::int64_t clock_tick_ns = 20'000'000;
    if (unanswered_since_ns_ == 0 || silent_ns < now - unanswered_since_ns_ + clock_tick_ns) {
        unanswered_since_ns_ = now;
    }
    if (state.tcpi_unacked == 0 && !(ignores_probes_ && had_ignored_probes)) return;
    if (now - unanswered_since_ns_ > timeout_ns_ / 4 * 3) stream_.give_up(ETIMEDOUT);
}

}  // namespace farside::tcp
