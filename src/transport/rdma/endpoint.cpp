#include "transport/rdma/endpoint.hpp"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/machine.hpp"
#include "transport/rdma/dialer.hpp"
#include "transport/rdma/plug_in.hpp"

namespace farside::rdma {
namespace {

using namespace std::chrono_literals;

// A forked child must leave its parent's connections alone.
constinit std::atomic<endpoint*> in_use{nullptr};
constinit std::atomic<pid_t> its_process{0};

// Polls until all has left. A peer that takes nothing gets only a moment.
void finish_sending(port& at) {
    const std::int64_t end = now_ns() + std::chrono::nanoseconds{200ms}.count();
    for (backoff pace; now_ns() < end; pace.pause()) {
        const std::lock_guard guard{at};
        if (at.release_receipts(), at.poll(), !at.is_sending()) return;
    }
}

}  // namespace

endpoint::endpoint(std::string_view name, const settings& chosen)
    : found_{survey_with(name, chosen, leave_at_exit)},
      arrivals_{epoll_create1(EPOLL_CLOEXEC)},
      visitors_{epoll_create1(EPOLL_CLOEXEC)},
      own_{.key = {random_number(), random_number()}, .dialect = std::hash<std::string>{}(found_->dialect)} {
    open_ports(name, chosen.timeout);
    for (const auto& each : ports_) {
        own_.door_bytes = std::max(own_.door_bytes, static_cast<std::uint32_t>(each->device().door.size()));
    }
    constexpr std::size_t most_rails = 16;
    const std::size_t most = std::min(most_rails, own_.doors.size() / own_.door_bytes);
    if (ports_.size() > most) {
        std::ranges::stable_sort(ports_, {}, [](const auto& each) { return each->device().has.distance; });
        ports_.resize(most);
    }
    declared_ = ports_.front()->declared();
    for (const auto& each : ports_) {
        std::ranges::copy(each->device().door, &own_.doors[own_.door_count++ * own_.door_bytes]);
        declared_.rdma.has_atomics &= each->device().has.can.has_atomics;
        declared_.rdma.atomics_are_coherent &= each->device().has.can.atomics_are_coherent;
    }
    its_process.store(getpid());
    in_use.store(this);
}

void endpoint::open_ports(std::string_view name, std::chrono::nanoseconds timeout) {
    std::vector<std::string> failures;
    for (const auto& each : found_->adapters) {
        try {
            ports_.push_back(std::make_unique<port>(
                *each, port::surroundings{name, own_.key, timeout, arrivals_, visitors_, alarm_}));
        } catch (const error& failure) {
            failures.push_back(text("{}: {}", each->name, failure.what()));
        }
    }
    if (!ports_.empty()) {
        for (const std::string& each : failures) announce(text("a rail is left out. {}.", each));
        return;
    }
    for (const survey::device& each :
         failures.empty() ? std::span{found_->devices} : std::span<survey::device>{}) {
        failures.push_back(text("{}: {}", each.name, each.passed_over_because));
    }
    fail(errc::network, "{}",
         failures.empty() ? "it finds no device" : text("it has no device to use ({})", listed(failures)));
}

endpoint::~endpoint() {
    endpoint* own = this;
    in_use.compare_exchange_strong(own, nullptr);
}

// The agent must be out of the library before that cleans up, and some networks do not tell peers of an exit.
void endpoint::leave_at_exit() {
    endpoint* own = in_use.load();
    if (own == nullptr || its_process.load() != getpid()) return;
    for (const auto& each : own->ports_) {
        // This thread may hold it itself, if it exits from a signal handler.
        const std::int64_t end = now_ns() + std::chrono::nanoseconds{1s}.count();
        for (backoff pace; !each->try_lock(); pace.pause()) {
            if (now_ns() > end) return;
        }
        each->say_farewell();
        each->unlock();
    }
    own->stop_listening();
}

void endpoint::stop_listening() {
    for (const auto& each : ports_) {
        finish_sending(*each);
        const std::lock_guard guard{*each};
        each->close("this process has left the network");
    }
}

void endpoint::release_replies() {
    for (const auto& each : ports_) finish_sending(*each);
}

std::unique_ptr<connector> endpoint::dial(const address& packed, std::string peer_name) {
    const auto peer = load<contact>(packed.data());
    return std::make_unique<dialer>(ports_, peer, peer.dialect == own_.dialect, std::move(peer_name));
}

bool endpoint::serve(const request_server& server) {
    bool has_served = was_stirred_.load(std::memory_order_relaxed) && was_stirred_.exchange(false);
    for (const auto& each : ports_) has_served |= serve(*each, server);
    return has_served;
}

bool endpoint::serve(port& at, const request_server& server) {
    constexpr int most_at_once = 64;
    std::unique_lock guard{at};
    if (at.ready.empty()) at.poll();
    int count = 0;
    for (; count < most_at_once && !at.ready.empty(); ++count) {
        session& origin = *at.ready.front();
        at.ready.pop_front();
        origin.start_serving(served_);
        served_session_ = origin.way().number();
        guard.unlock();
        std::span<std::byte> reply;
        if (served_.request.empty()) {
            server.take_immediate(served_.value, served_.bytes);
        } else {
            reply = origin.reply_space(served_.bytes);
            const byte_view tail = server.answer(served_.request, reply).bytes;
            std::ranges::copy(tail, reply.last(tail.size()).begin());
        }
        guard.lock();
        origin.end_serving(reply);
    }
    if (count > 0 && at.device().arrivals < 0) {
        busy_until_ns_.set(now_ns() + std::chrono::nanoseconds{5ms}.count());
    }
    return count > 0;
}

void endpoint::sleep() {
    // During a snooze a caller is polling, and its end wakes this thread.
    port::rest allowed = port::rest::until_woken;
    for (const auto& each : alarm_.is_snoozing() ? std::span<std::unique_ptr<port>>{} : ports_) {
        const std::lock_guard guard{*each};
        allowed = std::min(allowed, each->prepare_to_sleep());
    }
    // Nothing wakes this thread on such a network, so it looks more often while requests keep coming.
    if (allowed == port::rest::brief && ports_.front()->device().arrivals < 0 &&
        now_ns() < busy_until_ns_.get()) {
        alarm_.snooze(30us);
    }
    const alarm::causes woken_by = alarm_.wait(allowed == port::rest::until_woken
                                                   ? std::nullopt
                                                   : std::optional{allowed == port::rest::brief ? 1ms : 0ms});
    if (woken_by.requests) was_stirred_.store(true);
    for (const auto& each : ports_) {
        const std::lock_guard guard{*each};
        each->note_awake();
        if (woken_by.visitors) each->attend(), each->note_failure();
    }
}

std::vector<std::chrono::nanoseconds> endpoint::adapter_latencies() const {
    std::vector<std::chrono::nanoseconds> all;
    all.reserve(ports_.size());
    for (const auto& each : ports_) {
        all.emplace_back(1us + each->device().has.distance * 500ns);  // Only to rank them.
    }
    return all;
}

remote_memory endpoint::enrol(std::uint8_t adapter, std::span<std::byte> memory, rdma_access allowed) {
    port& at = *ports_.at(adapter);
    const rdma_capabilities& can = at.device().has.can;
    allowed = {allowed.read && can.has_read, allowed.write && can.has_write,
               allowed.atomic && can.has_atomics, allowed.in_order};
    if (!allowed.read && !allowed.write && !allowed.atomic) return {};
    std::unique_lock guard{at};
    if (!at.is_open()) return {};
    std::unique_ptr<registration> pinned = at.device().enrol(memory, {allowed});
    const int cause = errno;
    guard.unlock();
    if (!pinned) {
        // Other causes are the memory's own, such as holes in it or a file behind it.
        if (cause != ENOMEM || memory.data() == nullptr) return {};
        std::call_once(has_complained_, [&] {
            announce(text("{} bytes cannot be registered on {}, so they are reached by slower messages: {}.",
                          memory.size(), at.device().name, describe_registration_failure(cause)));
        });
        return {};
    }
    const std::lock_guard keys_guard{keys_lock_};
    const remote_memory named{memory_key{++keys_given_}, pinned->credential, pinned->start};
    enrolled_.emplace(named.key, enrolled{&at, std::move(pinned)});
    return named;
}

void endpoint::withdraw(memory_key key) {
    std::unique_lock keys_guard{keys_lock_};
    const auto ending = enrolled_.extract(key);
    keys_guard.unlock();
    const std::lock_guard guard{*ending.mapped().at};
    ending.mapped().pinned.reset();
}

void endpoint::note_holder(memory_key key) {
    const std::lock_guard guard{keys_lock_};
    std::vector<std::uint32_t>& holders = enrolled_.at(key).holders;
    const auto place = std::ranges::lower_bound(holders, served_session_);
    if (place == holders.end() || *place != served_session_) holders.insert(place, served_session_);
}

void endpoint::recall(memory_key key) {
    std::unique_lock keys_guard{keys_lock_};
    port& at = *enrolled_.at(key).at;
    const std::vector<std::uint32_t> holders = std::move(enrolled_.at(key).holders);
    keys_guard.unlock();

    std::vector<std::pair<std::uint32_t, std::uint64_t>> recalls;
    std::unique_lock guard{at};
    for (const std::uint32_t number : holders) {
        if (session* holder = at.find_session(number)) recalls.emplace_back(number, holder->recall(key));
    }
    for (backoff pace; !recalls.empty();) {
        guard.unlock();
        pace.pause();
        guard.lock();
        at.poll();
        std::erase_if(recalls, [&](const auto& each) {
            session* holder = at.find_session(each.first);
            if (holder == nullptr || holder->has_given_up(each.second)) return true;
            return holder->way().check_peer_is_there(), holder->way().has_failed();
        });
    }
}

}  // namespace farside::rdma
