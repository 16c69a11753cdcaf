#include "transport/rdma/port.hpp"

#include <sys/epoll.h>

#include <algorithm>

#include "base/error.hpp"

namespace farside::rdma {
namespace {

// What is dialled on a port that is closed, or has no room.
class dead_wire final : public wire {
public:
    explicit dead_wire(std::string cause) { failure = std::move(cause); }
    std::size_t post(std::span<work* const> /*batch*/) override { return 0; }
};

}  // namespace

port::port(adapter& device, const surroundings& around) : device_{device}, around_{around} {
    if (!device_.open(around.key)) fail(errc::network, "{}", device_.failure);
    // With a block of each size to send from, work goes on even if no more memory can be locked later.
    bool has_buffers = provide_receives(2 * credits_per_wire);
    for (const std::size_t bytes : {block_pool::small_bytes, device_.has.message_bytes}) {
        const block first = blocks_.take(bytes, true);
        if ((has_buffers = has_buffers && first.data != nullptr)) blocks_.give_back(first);
    }
    if (!has_buffers) {
        device_.close();
        fail(errc::network, "{}", describe_registration_failure(blocks_.failure()));
    }
    if (device_.has.reads_alone) {
        probed_ = device_.enrol(std::as_writable_bytes(std::span{&probed_word_, 1}), {{.read = true}});
    }
    watch(EPOLL_CTL_ADD);
}

port::~port() { close("this process has no more use for the network"); }

void port::watch(int operation) const {
    epoll_event readable{EPOLLIN};
    epoll_ctl(around_.arrivals.checked_number(), operation, device_.arrivals, &readable);
    epoll_ctl(around_.visitors.checked_number(), operation, device_.visitors, &readable);
}

capabilities port::declared() const {
    capabilities own = declared_for(around_.network, device_.has.can);
    // A write that goes through blocks is cut into several.
    own.rdma.max_undivided_bytes =
        device_.has.needs_registration ? device_.has.message_bytes : own.rdma.max_transfer_bytes;
    own.distance = device_.has.distance;
    return own;
}

void port::unlock() {
    const bool leaves_work = is_unwatched_ && !(ready.empty() && listed_.empty());
    if (leaves_work) is_unwatched_ = false;
    lock_.unlock();
    if (leaves_work && !around_.agent.is_snoozing()) around_.agent.ring();
}

greeting port::greeting_for(const channel& way) const {
    const rdma_capabilities& can = device_.has.can;
    return {.probe_word =
                probed_ ? remote_memory{memory_key{1}, probed_->credential, probed_->start} : remote_memory{},
            .channel = way.number(),
            .can_put = can.can_put(),
            .has_read = can.has_read,
            .has_atomics = can.has_atomics,
            .has_immediates = can.has_immediates,
            .places_in_order = way.line().places_in_order(),
            .distance = device_.has.distance};
}

bool port::provide_receives(std::size_t wanted) {
    while (receives_.size() < std::min(wanted, device_.has.most_receives)) {
        const block place = blocks_.take(device_.has.message_bytes, true);
        if (place.data == nullptr) return false;
        work& added = *receives_.emplace_back(std::make_unique<work>(
            work{.local = {place.data, device_.has.message_bytes}, .local_key = place.local_key}));
        if (!device_.post_receive(added)) unposted_receives_.push_back(&added);
    }
    return true;
}

// Where a sender tries again if it finds no place, all connections share a few hundred.
bool port::make_room() {
    constexpr std::size_t most_shared = 256;
    const std::size_t promised = (channels_.size() + device_.unanswered_wires() + 1) * credits_per_wire;
    const block kept = blocks_.take(device_.has.message_bytes, true);  // The last is not for receiving.
    const bool is_provided =
        provide_receives(device_.has.needs_receives ? promised : std::min(promised, most_shared));
    if (kept.data != nullptr) blocks_.give_back(kept);
    return !device_.has.needs_receives || (is_provided && promised <= receives_.size());
}

// They go round, so that a late immediate finds no other channel in the place of its own.
std::uint32_t port::new_number() {
    do {
        last_number_ = last_number_ % ((1 << 24) - 1) + 1;
    } while (channels_.contains(last_number_));
    return last_number_;
}

channel& port::add_channel(std::uint32_t number, std::uint64_t ticket, std::unique_ptr<wire> line) {
    return channels_.try_emplace(number, *this, number, ticket, std::move(line)).first->second;
}

channel& port::dial(byte_view door, const secret_key& key, std::uint64_t ticket) {
    if (!is_open()) return add_channel(new_number(), ticket, std::make_unique<dead_wire>(closed_because_));
    return add_channel(new_number(), ticket,
                       make_room()
                           ? device_.dial(door, key, ticket)
                           : std::make_unique<dead_wire>(text(
                                 "there is no room for its messages, since {}",
                                 blocks_.failure() != 0 ? describe_registration_failure(blocks_.failure())
                                                        : "the device's receive queue is full")));
}

void port::admit(byte_view hello) {
    constexpr std::size_t door_start = sizeof(header) + sizeof(greeting);
    if (hello.size() <= door_start) return;
    const auto theirs = load<greeting>(&hello[sizeof(header)]);
    if (!are_equal(theirs.key, around_.key)) return;
    const std::uint64_t ticket = load<header>(hello.data()).ticket;
    const std::uint32_t number = new_number();
    std::unique_ptr<wire> line = device_.answer(hello.subspan(door_start), ticket, number);
    if (!line) return;
    channel& way = add_channel(number, ticket, std::move(line));
    way.learn(theirs);
    sessions_.try_emplace(number, *this, way);
    way.receive(hello);
}

session* port::find_session(std::uint32_t number) {
    const auto found = sessions_.find(number);
    return found != sessions_.end() ? &found->second : nullptr;
}

void port::complete(work& done, const char* failure) {
    auto& ended = static_cast<work_queue::job&>(done);
    ended.owner->complete(ended, failure);
}

void port::receive(work& place, std::size_t bytes) {
    if (bytes >= sizeof(header)) {
        const byte_view message = place.local.first(bytes);
        const auto head = load<header>(message.data());
        if (head.what == header::kind::hello) {
            admit(message);
        } else if (const auto found = channels_.find(head.channel);
                   found != channels_.end() && found->second.ticket() == head.ticket) {
            found->second.receive(message);
        }
    }
    if (!device_.post_receive(place)) unposted_receives_.push_back(&place);
}

void port::take_immediate(std::uint32_t label, bool label_is_senders, std::uint32_t value,
                          std::size_t bytes_written) {
    session* origin = find_session(label_is_senders ? label >> 8 : label);
    if (origin == nullptr) return;
    origin->way().take_immediate(
        label_is_senders ? std::optional{static_cast<std::uint8_t>(label)} : std::nullopt, value,
        bytes_written);
}

void port::poll() {
    if (!is_open()) return;
    device_.poll(*this);
    while (!unposted_receives_.empty() && device_.post_receive(*unposted_receives_.back())) {
        unposted_receives_.pop_back();
    }
    being_moved_.swap(listed_);
    for (channel* each : being_moved_) {
        each->is_listed = false;
        each->move_on();
    }
    being_moved_.clear();
    if (!device_.failure.empty()) close(device_.failure);
}

void port::attend() {
    const standard_streams_guard streams;  // A provider may accept sockets.
    if (is_open()) device_.attend(*this);
    poll();
}

// It is the agent's work, so that no caller is in the middle of using what goes.
void port::sweep() {
    has_failures_ = false;
    for (auto each = sessions_.begin(); each != sessions_.end();) {
        each = each->second.is_over() ? sessions_.erase(each) : std::next(each);
    }
    for (auto each = channels_.begin(); each != channels_.end();) {
        each = each->second.is_over() && !each->second.is_listed ? channels_.erase(each) : std::next(each);
    }
}

bool port::is_sending() {
    return is_open() && std::ranges::any_of(channels_, [](auto& each) {
               return (each.second.is_listed || !each.second.queue().is_empty()) && !each.second.has_failed();
           });
}

port::rest port::prepare_to_sleep() {
    if (!is_open()) return ready.empty() ? rest::until_woken : rest::none;
    const bool may_sleep = device_.prepare_to_sleep();
    poll();
    if (has_failures_) sweep();
    if (!may_sleep || !ready.empty()) return rest::none;
    // The end of a send wakes nobody, and some providers send only while they are polled.
    if (device_.arrivals < 0 || !listed_.empty() || unfinished_work > 0) return rest::brief;
    is_unwatched_ = true;
    return rest::until_woken;
}

void port::release_receipts() {
    for (auto& [number, each] : sessions_) {
        each.way().release_receipts();
        each.way().move_on();
    }
}

void port::say_farewell() {
    for (auto& [number, each] : channels_) {
        each.try_send({.what = header::kind::farewell});
        each.move_on();
    }
}

void port::close(std::string_view cause) {
    if (!is_open()) return;
    closed_because_ = cause;
    watch(EPOLL_CTL_DEL);
    device_.close();
    for (auto& [number, each] : channels_) each.fail(closed_because_);
    listed_.clear();
}

}  // namespace farside::rdma
