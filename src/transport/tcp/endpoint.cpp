#include "transport/tcp/endpoint.hpp"

#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>

#include "base/backoff.hpp"
#include "base/error.hpp"
#include "base/machine.hpp"
#include "transport/tcp/dialer.hpp"

namespace farside::tcp {
namespace {

static_assert(EPOLLIN == POLLIN && EPOLLOUT == POLLOUT);
std::uint32_t events_for(const session& origin) { return origin.waits_to_write() ? EPOLLOUT : EPOLLIN; }

}  // namespace

endpoint::endpoint(const settings& chosen)
    : settings_{chosen},
      addresses_{choose_rails(addresses_of_host(), chosen.rails)},
      sessions_ready_{epoll_create1(EPOLL_CLOEXEC)},
      own_{.id = random_number(), .key = {random_number(), random_number()}, .stack = stack_},
      is_tried_(addresses_.size()),
      reception_{own_.id, own_.key, chosen.timeout} {
    recent_.reserve(most_recent);
}

endpoint::address endpoint::listen(bool beyond_loopback) {
    const std::lock_guard guard{lock_};
    bool has_loopback = false;
    for (std::size_t index = 0; index < addresses_.size() && addresses_[index].unused_because == nullptr;
         ++index) {
        const local_address& at = addresses_[index];
        const bool is_needed =
            at.is_loopback ? !std::exchange(has_loopback, true) : beyond_loopback || !settings_.rails.empty();
        if (!is_needed || is_tried_[index]) continue;
        if (const auto port = reception_.open_door(at, settings_.ports)) {
            const auto first = std::find_if(addresses_.begin(), addresses_.end(),
                                            [&](const auto& each) { return each.interface == at.interface; });
            own_.all_doors.at(own_.door_count++) = {
                at.ip, *port, static_cast<std::uint8_t>(first - addresses_.begin()), at.is_loopback};
        }
        is_tried_[index] = true;
    }
    return as_address(own_);
}

void endpoint::stop_listening() {
    const std::lock_guard guard{lock_};
    reception_.close_doors();
}

std::unique_ptr<connector> endpoint::dial(const address& packed, std::string peer_name) {
    const auto peer = load<contact>(packed.data());
    return std::make_unique<dialer>(addresses_, peer, peer.stack == stack_, std::move(peer_name),
                                    settings_.timeout);
}

bool endpoint::serve(const request_server& server) {
    constexpr std::int64_t gap_ns = 2000;
    if (watches_recent_ == alarm_.is_snoozing()) watch_recent(!watches_recent_);
    const bool moved = !recent_.empty() && serve_recent(server);
    if (session_count_.get() == recent_.size()) return moved;
    const std::int64_t now = now_ns();
    if (now < next_look_at_others_ns_) return moved;
    next_look_at_others_ns_ = now + gap_ns;
    return serve_others(server) || moved;
}

bool endpoint::serve_recent(const request_server& server) {
    if (recent_.size() == 1) return serve(*recent_.front(), server);
    std::array<pollfd, most_recent> sockets{};
    std::array<session*, most_recent> origins{};
    const std::size_t count = recent_.size();
    for (std::size_t index = 0; index < count; ++index) {
        origins[index] = recent_[index];
        sockets[index] = {origins[index]->socket().number(), static_cast<short>(events_for(*origins[index]))};
    }
    const bool can_tell = poll(sockets.data(), count, 0) >= 0;
    bool moved = false;
    for (std::size_t index = 0; index < count; ++index) {
        if (sockets[index].revents != 0 || !can_tell) moved |= serve(*origins[index], server);
    }
    return moved;
}

bool endpoint::serve_others(const request_server& server) {
    std::array<epoll_event, 16> ready;
    const int count = epoll_wait(sessions_ready_.recently_checked_number(), ready.data(), ready.size(), 0);
    show_order_to_sanitizer();  // The kernel hands over the sessions that admit_newcomers() has made.
    bool moved = false;
    for (const epoll_event& event : std::span{ready}.first(static_cast<std::size_t>(std::max(count, 0)))) {
        auto& origin = *static_cast<session*>(event.data.ptr);
        make_recent(origin);
        moved |= serve(origin, server);
    }
    return moved;
}

void endpoint::make_recent(session& origin) {
    if (std::find(recent_.begin(), recent_.end(), &origin) != recent_.end()) return;
    if (recent_.size() == most_recent) {
        watch(*recent_.front(), interest_in(*recent_.front()), events_for(*recent_.front()));
        recent_.erase(recent_.begin());
    }
    recent_.push_back(&origin);
    watch(origin, events_for(origin), interest_in(origin));
}

bool endpoint::serve(session& origin, const request_server& server) {
    const std::uint32_t before = interest_in(origin);
    const bool moved = origin.serve(server);
    watch(origin, before, origin.is_over() ? 0 : interest_in(origin));
    if (origin.is_over()) [[unlikely]] {
        std::erase(recent_, &origin);
        const std::lock_guard guard{lock_};
        sessions_.remove_if([&](const session& each) { return &each == &origin; });
        session_count_.set(sessions_.size());
    }
    return moved;
}

std::uint32_t endpoint::interest_in(const session& recent) const {
    return watches_recent_ ? events_for(recent) : 0;
}

void endpoint::watch_recent(bool is_wanted) {
    for (session* each : recent_) watch(*each, interest_in(*each), is_wanted ? events_for(*each) : 0);
    watches_recent_ = is_wanted;
}

void endpoint::watch(session& origin, std::uint32_t before, std::uint32_t now) {
    if (before == now) return;
    epoll_event interest{now, {.ptr = &origin}};
    show_order_to_sanitizer();
    const int operation = before == 0 ? EPOLL_CTL_ADD : now == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
    // Its origin must not wait for a session that nobody hears.
    if (epoll_ctl(sessions_ready_.recently_checked_number(), operation, origin.socket().number(),
                  &interest) != 0) {
        shutdown(origin.socket().checked_number(), SHUT_RDWR);
    }
}

void endpoint::release_replies() {
    const std::lock_guard guard{lock_};
    for (session& each : sessions_) each.release_replies();
}

void endpoint::sleep() {
    // Strangers who have stayed too long are dropped at any wake-up.
    const bool has_visitors =
        alarm_.wait(has_strangers_ ? std::optional{std::chrono::milliseconds{1000}} : std::nullopt).visitors;
    if (has_visitors || has_strangers_) admit_newcomers();
}

void endpoint::admit_newcomers() try {
    const std::lock_guard guard{lock_};
    for (descriptor& socket : reception_.attend()) {
        watch(sessions_.emplace_back(std::move(socket)), 0, EPOLLIN);
    }
    session_count_.set(sessions_.size());
    has_strangers_ = reception_.has_strangers();
} catch (const std::bad_alloc&) {
    // The connections are closed, and their origins have callers to tell.
}

}  // namespace farside::tcp
