#include "transport/rdma/origin_link.hpp"

#include <mutex>

#include "base/machine.hpp"
#include "base/text.hpp"
#include "transport/rdma/port.hpp"

namespace farside::rdma {

using kind = header::kind;

origin_link::origin_link(port& home, const contact& peer, std::uint8_t peer_adapter, std::string description)
    : port_{home}, declared_{home.declared()}, peers_key_{peer.key}, description_{std::move(description)} {
    declared_.peer_adapter = peer_adapter;
    const std::uint64_t ticket = random_number();
    const std::lock_guard guard{port_};
    way_ = &port_.dial(peer.door(peer_adapter), peer.key, ticket);
    way_->set_user(this);
    way_->move_on();
}

origin_link::~origin_link() {
    const std::lock_guard guard{port_};
    way_->set_user(nullptr);
    way_->fail("it is no longer wanted");
}

std::string origin_link::rail_name() const { return port_.device().name; }

bool origin_link::is_welcome() {
    const std::lock_guard guard{port_};
    if (!is_welcome_) port_.attend();
    return is_welcome_;
}

std::string origin_link::setback() {
    const std::lock_guard guard{port_};
    const std::string* cause = way_->settled_failure();
    return cause != nullptr ? *cause : "";
}

bool origin_link::has_room() const {
    constexpr std::size_t window_bytes = 2 * mib;  // It bounds what the target has to keep.
    return !request_.is_pending() && !operation_ && replies_.size() < limits.max_in_flight &&
           bytes_in_flight_ < window_bytes;
}

std::byte* origin_link::open_request() {
    std::unique_lock guard{port_};
    if (!has_room()) port_.poll();
    if (has_room()) return request_space_.data();
    guard.unlock();
    hurry();
    return nullptr;
}

void origin_link::send(std::size_t request_bytes, std::size_t reply_bytes, sequel next, const tails& ends) {
    reply_may_wait_ = next == sequel::leaves;
    if (!failure_.empty()) return;
    const std::size_t padded_tail = round_up(ends.of_request.size(), zero_word.size());
    const std::lock_guard guard{port_};
    awaited_reply& reply = replies_.extend();
    reply.head.clear();
    reply.head_bytes = reply_bytes - ends.of_reply.size();
    reply.tail = ends.of_reply;
    bytes_in_flight_ += reply.exchange_bytes = request_bytes + reply_bytes;
    // An empty request would be no message at all, and the executor ignores what is too short for a command.
    const std::size_t padding = request_bytes == 0 ? zero_word.size() : padded_tail - ends.of_request.size();
    request_ = {{.what = kind::request,
                 .whole_bytes = static_cast<std::uint32_t>(std::max(request_bytes, padding)),
                 .reply_bytes = static_cast<std::uint32_t>(reply_bytes) & 0x7fffffff,
                 .reply_may_wait = reply_may_wait_},
                {byte_view{request_space_.data(), request_bytes - padded_tail}, ends.of_request,
                 byte_view{zero_word}.first(padding)}};
    way_->move_on();
}

const std::byte* origin_link::take_reply() {
    constexpr std::size_t most_kept_bytes = 64 * kib;
    const std::lock_guard guard{port_};
    if (whole_replies_ == 0 && !replies_.empty()) port_.poll();
    if (whole_replies_ == 0) return nullptr;
    --whole_replies_;
    bytes_in_flight_ -= replies_.front().exchange_bytes;
    if (taken_reply_.capacity() > most_kept_bytes && replies_.size() > 4) taken_reply_ = {};
    taken_reply_.swap(replies_.front().head);
    replies_.pop_front();
    return taken_reply_.data();
}

void origin_link::hurry() {
    if (!std::exchange(reply_may_wait_, false)) return;
    const std::lock_guard guard{port_};
    is_ping_due_ = whole_replies_ < replies_.size();
    way_->move_on();
}

bool origin_link::post(const rdma_operation& work) {
    const std::lock_guard guard{port_};
    if (request_.is_pending() || operation_ || !recalled_.empty() || !failure_.empty()) return false;
    if (rdma_operation rest = work; !way_->try_post(rest)) {
        operation_ = rest;
        port_.list(*way_);
    }
    return true;
}

void origin_link::ring_doorbell() {
    const std::lock_guard guard{port_};
    way_->move_on();
    if (request_.is_pending() || operation_) port_.poll();
}

std::optional<rdma_completion> origin_link::take_completion() {
    const std::lock_guard guard{port_};
    fifo<std::uint64_t>& labels = way_->queue().completed();
    if (labels.empty()) port_.poll();
    if (labels.empty()) return std::nullopt;
    const rdma_completion oldest{labels.front(), false};
    labels.pop_front();
    return oldest;
}

memory_key origin_link::take_recalled_key() {
    if (!has_recalled_.get()) return memory_key::none;
    const std::lock_guard guard{port_};
    const memory_key oldest = recalled_.front();
    recalled_.pop_front();
    has_recalled_.set(!recalled_.empty());
    return oldest;
}

const std::string* origin_link::failure() {
    if (!failure_.empty()) return &failure_;
    const std::lock_guard guard{port_};
    way_->check_peer_is_there();
    if (!way_->has_failed()) return nullptr;
    port_.poll();
    // A peer may answer and end at once, and then nothing is lost.
    if (whole_replies_ > 0 || !way_->queue().completed().empty()) return nullptr;
    const std::string* cause = way_->settled_failure();
    if (cause == nullptr) return nullptr;
    failure_ = text("lost {}: {}.", description_, *cause);
    request_ = {};
    operation_.reset();
    replies_.clear();
    bytes_in_flight_ = 0;
    return &failure_;
}

bool origin_link::take(const header& head, byte_view body) {
    if (!failure_.empty()) return true;
    for (int receipt = 0; receipt < head.receipts; ++receipt) {
        if (!take_part_of_reply(zero_word)) return false;
    }
    if (head.what >= kind::ping) return true;
    if (head.what == kind::reply) return take_part_of_reply(body);
    if (head.what == kind::welcome && !is_welcome_ && body.size() == sizeof(greeting)) {
        return take_welcome(load<greeting>(body.data())), true;
    }
    if (head.what != kind::recall || body.size() != sizeof(memory_key)) return false;
    recalled_.push_back(load<memory_key>(body.data()));
    has_recalled_.set(true);
    ++unanswered_recalls_;
    work_before_answer_.reset();
    return true;
}

bool origin_link::take_part_of_reply(byte_view body) {
    if (whole_replies_ == replies_.size()) return false;
    awaited_reply& reply = replies_[whole_replies_];
    const std::size_t whole_bytes = reply.head_bytes + reply.tail.size();
    if (body.size() > whole_bytes - bytes_of_next_reply_) return false;
    const byte_view for_head = body.first(std::min(body.size(), reply.head_bytes - reply.head.size()));
    reply.head.reserve(reply.head_bytes);
    reply.head.insert(reply.head.end(), for_head.begin(), for_head.end());
    const byte_view for_tail = body.subspan(for_head.size());
    bytes_of_next_reply_ += body.size();
    if (!for_tail.empty()) {
        std::memcpy(&reply.tail[bytes_of_next_reply_ - for_tail.size() - reply.head_bytes], for_tail.data(),
                    for_tail.size());
    }
    if (bytes_of_next_reply_ == whole_bytes) bytes_of_next_reply_ = 0, ++whole_replies_;
    return true;
}

void origin_link::take_welcome(const greeting& theirs) {
    way_->learn(theirs);
    rdma_capabilities& can = declared_.rdma;
    can.has_write &= theirs.can_put != 0;
    can.has_read &= theirs.has_read != 0;
    can.has_atomics &= theirs.has_atomics != 0;
    can.has_immediates &= theirs.has_immediates != 0;
    can.places_in_order = theirs.places_in_order != 0;
    declared_.distance = static_cast<std::uint8_t>(declared_.distance + theirs.distance);
    is_welcome_ = true;
}

bool origin_link::move_on() {
    if (!has_greeted_) {
        greeting own = port_.greeting_for(*way_);
        own.key = peers_key_;
        has_greeted_ = way_->try_send({.what = kind::hello}, {bytes_of(own), port_.device().door});
        return !has_greeted_;
    }
    if (operation_ && way_->try_post(*operation_)) operation_.reset();
    bool is_held_up = operation_ || !way_->try_send(request_);
    if (!is_held_up && is_ping_due_) is_held_up = is_ping_due_ = !way_->try_send({.what = kind::ping});
    if (unanswered_recalls_ == 0 || operation_) return is_held_up;

    // Any work that was posted before a recall may have its key.
    if (!work_before_answer_) work_before_answer_ = way_->queue().added();
    while (unanswered_recalls_ > 0 && way_->queue().finished() >= *work_before_answer_ &&
           way_->try_send({.what = kind::given_up})) {
        --unanswered_recalls_;
    }
    return is_held_up || unanswered_recalls_ > 0;
}

}  // namespace farside::rdma
