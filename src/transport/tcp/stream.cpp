#include "transport/tcp/stream.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "transport/tcp/page_lender.hpp"

namespace farside::tcp {
namespace {

std::ptrdiff_t outcome_of(ssize_t result) {
    if (result >= 0) return result;
    return errno == EAGAIN || errno == ENOBUFS || errno == ENOMEM ? 0 : -errno;
}

std::ptrdiff_t outcome_of_read(ssize_t result) { return result == 0 ? -ECONNRESET : outcome_of(result); }

template <class Call>
ssize_t uninterrupted(Call call) {
    ssize_t result = 0;
    while ((result = call()) < 0 && errno == EINTR) {
    }
    return result;
}

// BBR spaces a burst out with timers, at a rate learnt from the small requests before it. Any other algorithm
// that the host has chosen stays. Reno is the one that every user may ask for.
void avoid_pacing(const descriptor& socket) {
    std::array<char, 16> chosen{};
    socklen_t size = chosen.size() - 1;
    getsockopt(socket.number(), IPPROTO_TCP, TCP_CONGESTION, chosen.data(), &size);
    if (!std::string_view{chosen.data()}.starts_with("bbr")) return;
    for (const std::string_view other : {"cubic", "reno"}) {
        if (setsockopt(socket.number(), IPPROTO_TCP, TCP_CONGESTION, other.data(),
                       static_cast<socklen_t>(other.size())) == 0) {
            return;
        }
    }
}

constexpr int write_flags = MSG_DONTWAIT | MSG_NOSIGNAL;

std::ptrdiff_t write_plainly(const descriptor& socket, byte_view data, int flags) {
    return outcome_of(uninterrupted([&] {
        return send(socket.recently_checked_number(), data.data(), data.size(), write_flags | flags);
    }));
}

}  // namespace

descriptor open_socket(int family) {
    const standard_streams_guard streams;
    descriptor opened{::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (!opened) return opened;
    set_option(opened, IPPROTO_TCP, TCP_NODELAY, 1);  // Accepted sockets inherit both.
    avoid_pacing(opened);
    return opened;
}

void set_option(const descriptor& socket, int level, int option, int value) {
    setsockopt(socket.number(), level, option, &value, sizeof value);
}

std::ptrdiff_t read_some(const descriptor& socket, std::span<std::byte> into, int flags) {
    const ssize_t result = uninterrupted([&] {
        return recv(socket.recently_checked_number(), into.data(), into.size(), MSG_DONTWAIT | flags);
    });
    return outcome_of_read(result);
}

std::ptrdiff_t write_some(const descriptor& socket, byte_view data, byte_view tail, std::size_t padding) {
    if (tail.empty() && padding == 0) return write_plainly(socket, data, 0);
    std::uint64_t zeroes = 0;
    std::array<iovec, 3> parts{{{const_cast<std::byte*>(data.data()), data.size()},
                                {const_cast<std::byte*>(tail.data()), tail.size()},
                                {&zeroes, padding}}};
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    return outcome_of(
        uninterrupted([&] { return sendmsg(socket.recently_checked_number(), &message, write_flags); }));
}

void stream::give_up(int cause) {
    if (failure_ == 0) {
        failure_ = cause;
        // This empties the kernel's queue, which would send lent pages, changed by then, if the rail came
        // back.
        const sockaddr nowhere{AF_UNSPEC, {}};
        static_cast<void>(connect(socket_.checked_number(), &nowhere, sizeof nowhere));
    }
    write_at_ = write_end_ = 0;
}

std::size_t stream::moved(std::ptrdiff_t result) {
    if (result >= 0) return static_cast<std::size_t>(result);
    give_up(static_cast<int>(-result));
    return 0;
}

void stream::drop_peeked() {
    static std::array<std::byte, 2 * read_ahead> never_written;
    while (peeked_ > 0 && failure_ == 0) {
        peeked_ -= moved(read_some(socket_, {never_written.data(), peeked_}, MSG_TRUNC));
    }
}

// A large message is read just to its end, so that little is ever left to move to the front.
bool stream::receive(std::size_t wanted, reading how) {
    drop_peeked();
    if (failure_ != 0) return false;
    if (read_at_ > 0) {
        read_end_ -= read_at_;
        if (read_end_ > 0) std::memmove(in_.data(), &in_[read_at_], read_end_);
        read_at_ = 0;
    }
    const std::size_t limit = wanted > read_ahead ? wanted + sizeof(frame) : read_end_ + read_ahead;
    const bool peeks = how == reading::by_peeking && wanted <= read_ahead;
    const std::size_t arrived =
        moved(read_some(socket_, {&in_[read_end_], limit - read_end_}, peeks ? MSG_PEEK : 0));
    peeked_ = peeks ? arrived : 0;
    read_end_ += arrived;
    return arrived > 0;
}

// The same read takes the next head, so that in a run of large messages nothing more passes through the
// buffer.
bool stream::receive_tail(std::size_t head, std::span<std::byte> tail, std::size_t end) {
    constexpr std::size_t next_head = 64;
    drop_peeked();
    if (failure_ != 0) return false;
    const std::size_t buffered = read_end_ - read_at_ - head;
    const std::size_t early = std::min(buffered, tail.size() - tail_received_);
    std::memcpy(tail.data() + tail_received_, &in_[read_at_ + head], early);
    std::memmove(in_.data(), &in_[read_at_], head);
    std::memmove(&in_[head], &in_[read_at_ + head + early], buffered - early);
    read_at_ = 0;
    read_end_ = head + buffered - early;
    tail_received_ += early;

    const std::size_t missing = tail.size() - tail_received_;
    if (missing > 0 || read_end_ < head + end) {
        std::array<iovec, 2> parts{
            {{tail.data() + tail_received_, missing}, {&in_[read_end_], end + next_head}}};
        msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
        const std::size_t arrived = moved(outcome_of_read(uninterrupted(
            [&] { return recvmsg(socket_.recently_checked_number(), &message, MSG_DONTWAIT); })));
        tail_received_ += std::min(arrived, missing);
        read_end_ += arrived - std::min(arrived, missing);
    }
    if (tail_received_ < tail.size() || read_end_ < head + end) return false;
    tail_received_ = 0;
    return true;
}

bool stream::note_written(std::size_t bytes) {
    write_at_ += bytes;
    if (write_at_ < write_end_ && failure_ == 0) return false;
    write_at_ = write_end_ = 0;
    return true;
}

void stream::write_zeroes(std::size_t bytes) {
    owed_zeroes_ += bytes;
    flush_zeroes();
}

bool stream::flush_zeroes() {
    constexpr std::array<std::byte, sizeof(frame)> zeroes{};
    if (owed_zeroes_ == 0) return true;
    owed_zeroes_ -=
        moved(write_some(socket_, std::span{zeroes}.first(std::min(owed_zeroes_, zeroes.size()))));
    return owed_zeroes_ == 0;
}

bool stream::flush() {
    if (failure_ != 0 || !flush_zeroes()) return failure_ != 0 && note_written(0);
    return write_end_ == 0 ||
           note_written(moved(write_some(socket_, {&out_[write_at_], write_end_ - write_at_})));
}

std::size_t stream::write_with_tail(byte_view head, byte_view tail, std::size_t padding, bool may_lend) {
    if (!may_lend || tail.size() < declared.least_lent_bytes) {
        return moved(write_some(socket_, head, tail, padding));
    }
    const std::size_t of_head = moved(write_plainly(socket_, head, MSG_MORE));
    if (of_head < head.size()) return of_head;
    const std::size_t lent = lend_pages(socket_, tail);
    if (lent == tail.size() && padding == 0) return of_head + lent;
    return of_head + lent + moved(write_some(socket_, {}, tail.subspan(lent), padding));
}

bool stream::flush(byte_view tail, std::size_t padding, bool may_lend) {
    if (tail.empty() || failure_ != 0) return flush();
    const std::size_t tail_at = write_end_;
    const byte_view head{&out_[write_at_], tail_at - write_at_};
    const std::size_t written = flush_zeroes() ? write_with_tail(head, tail, padding, may_lend) : 0;
    commit(tail.size() + padding);
    if (note_written(written)) return true;
    const std::size_t taken = std::min(tail.size(), written - std::min(written, head.size()));
    std::memcpy(&out_[tail_at + taken], tail.data() + taken, tail.size() - taken);
    return false;
}

}  // namespace farside::tcp
