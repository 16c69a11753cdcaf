#include "transport/hostile/origin_adapter.hpp"

#include <algorithm>

#include "base/backoff.hpp"
#include "base/machine.hpp"

namespace farside::hostile {
namespace {

using kind = packet::kind;
using verb = rdma_operation::verb;

bool is_handled_in_order(kind what) { return what == kind::request || what == kind::write_with_immediate; }
bool fetches(kind what) { return what >= kind::read; }

std::size_t bytes_in(const auto& parts) { return parts[0].size() + parts[1].size(); }

}  // namespace

origin_adapter::origin_adapter(std::unique_ptr<link> ring, const hostility& chosen,
                               const capabilities& claimed, post_counts& counts)
    : ring_{std::move(ring)},
      chosen_{chosen},
      claimed_{claimed},
      counts_{counts},
      connection_{random_number()},
      slots_{(claimed.max_in_flight + 1) * claimed.max_exchange_bytes} {}

std::byte* origin_adapter::slot(std::uint64_t request) const {
    return &slots_[request % (claimed_.max_in_flight + 1) * claimed_.max_exchange_bytes];
}

std::byte* origin_adapter::open_request() {
    if (requests_sent_ - replies_taken_ < claimed_.max_in_flight) return slot(requests_sent_);
    hurry();
    return nullptr;
}

void origin_adapter::send(std::size_t request_bytes, std::size_t reply_bytes, sequel next,
                          const tails& ends) {
    std::byte* start = slot(requests_sent_++);
    const byte_view head{start, request_bytes - round_up(ends.of_request.size(), word_bytes)};
    queued_.push_back({{.lands_held_data = actual_.rdma.sends_follow_writes},
                       {head, ends.of_request},
                       {std::span{start, reply_bytes - ends.of_reply.size()}, ends.of_reply}});
    ++counts_[claimed_.peer_adapter].back();
    next == sequel::more_requests ? move_on() : hurry();
}

const std::byte* origin_adapter::take_reply() {
    move_on();
    return replies_taken_ < requests_answered_ ? slot(replies_taken_++) : nullptr;
}

// Mostly all but the last byte, which is the worst for whoever polls that.
void origin_adapter::choose_held_part(packet& order, dice& rolls) const {
    order.held_to = chosen_.has(trait::early_completion) ? order.bytes : 0;
    if (!chosen_.has(trait::scrambled_bytes) || order.bytes == 0) return;
    order.held_to = order.bytes - 1;
    if (rolls.below(4) != 0) return;
    order.held_from = rolls.below(order.bytes);
    order.held_to = order.held_from + 1 + rolls.below(order.bytes - order.held_from);
}

bool origin_adapter::post(const rdma_operation& work) {
    const bool is_small = chosen_.has(trait::small_limits);
    dice rolls{chosen_.seed + claimed_.peer_adapter, work.what == verb::write ? 2 * writes_ : 2 * posts_ + 1};
    const bool says_try_again = rolls.below(8) == 0 && is_small && !has_refused_post_;
    has_refused_post_ = says_try_again || posts_open_ >= (is_small ? 5U : 256U);
    if (has_refused_post_) return hurry(), false;
    ++posts_;
    ++posts_open_;
    ++counts_[claimed_.peer_adapter][static_cast<std::size_t>(work.what)];

    constexpr std::array kinds{kind::write, kind::write_with_immediate, kind::read, kind::fetch_add,
                               kind::compare_swap};
    job added{.order = {.what = kinds.at(static_cast<std::size_t>(work.what)),
                        .immediate = work.immediate,
                        .bytes = static_cast<std::uint32_t>(work.local.size()),
                        .key = work.there.key,
                        .offset = work.there.start,
                        .operand = work.operand,
                        .expected = work.expected},
              .work = work};
    packet& order = added.order;
    if (fetches(order.what)) {
        added.results[0] = work.local;
        order.lands_held_data = actual_.rdma.reads_follow_writes;
        if (order.what != kind::read && !actual_.rdma.atomics_are_coherent) order.what = kind::take_word;
    } else {
        added.sources[0] = work.local;
        order.lands_held_data = order.what != kind::write && actual_.rdma.sends_follow_writes;
    }
    if (order.what == kind::write) ++writes_, choose_held_part(order, rolls);
    if (chosen_.has(trait::no_order) || (fetches(order.what) && chosen_.has(trait::passing_reads))) {
        added.lag = rolls.below(4);
    }
    queued_.push_back(added);
    return true;
}

std::optional<rdma_completion> origin_adapter::take_completion() {
    if (completions_.empty()) move_on();
    if (completions_.empty()) return std::nullopt;
    const rdma_completion oldest = completions_.front();
    completions_.pop_front();
    --posts_open_;
    return oldest;
}

void origin_adapter::hurry() {
    is_urged_ = true;
    move_on();
}

bool origin_adapter::push() {
    hurry();
    return queued_.empty() && !is_in_atomic_;
}

void origin_adapter::wake_peer() {
    hurry();
    ring_->wake_peer();
}

const std::string* origin_adapter::failure() {
    const std::string* cause = ring_->failure();
    if (cause == nullptr) return nullptr;
    queued_.clear();
    flying_.clear();
    completions_.clear();
    replies_taken_ = requests_answered_ = requests_sent_;
    posts_open_ = 0;
    is_in_atomic_ = false;
    return cause;
}

// The ordering table of InfiniBand's reliable connections, or none at all.
bool origin_adapter::may_pass(const job& later, const job& earlier) const {
    if (is_handled_in_order(later.order.what) && is_handled_in_order(earlier.order.what)) return false;
    return chosen_.has(trait::no_order) || (fetches(earlier.order.what) && later.order.what != kind::read);
}

// Decides which job goes next, and returns whether it goes now.
bool origin_adapter::is_due() {
    constexpr std::int64_t dawdle_ns = 10'000;
    if (queued_.empty() || (!is_urged_ && chosen_.has(trait::late_sources))) return false;
    if (is_in_atomic_) return flying_.empty();
    while (queued_.size() > 1 && queued_[0].lag > 0 && may_pass(queued_[1], queued_[0])) {
        --queued_[0].lag;
        std::swap(queued_[0], queued_[1]);
    }
    if (queued_[0].lag > 0 && !is_urged_) return false;
    if (!has_torn_write_ || !queued_[0].order.lands_held_data) return true;

    // The target gets time to see a write half done.
    if (!flying_.empty()) return false;
    if (dawdle_until_ns_ == 0) dawdle_until_ns_ = now_ns() + dawdle_ns;
    if (now_ns() < dawdle_until_ns_) return false;
    dawdle_until_ns_ = 0;
    has_torn_write_ = false;
    return true;
}

void origin_adapter::transmit(job next, std::byte* to) {
    packet& order = next.order;
    order.adapter = claimed_.peer_adapter;
    order.connection = connection_;
    store(to, order);
    std::byte* end = to + sizeof order;
    for (const byte_view part : next.sources) end = std::copy(part.begin(), part.end(), end);
    ring_->send(round_up(static_cast<std::size_t>(end - to), word_bytes),
                sizeof(outcome) + bytes_in(next.results), sequel::more_requests, {});

    is_in_atomic_ |= order.what == kind::take_word;
    const std::size_t held = order.held_to - order.held_from;
    has_torn_write_ |= held > 0 && held < order.bytes;
    if (held > 0 && actual_.rdma.completion_is_remote) {
        next.completes = false;
        queued_.push_back(
            {.order = {.what = kind::landing, .lands_held_data = true}, .work = next.work, .lag = next.lag});
    }
    flying_.push_back(next);
}

void origin_adapter::hear(job done, const std::byte* reply) {
    const auto said = load<outcome>(reply);
    packet& order = done.order;
    if (said == outcome::busy) {
        order.what = kind::take_word;
        return queued_.push_front(done);
    }
    if (order.what == kind::take_word && said == outcome::done) {
        const rdma_operation& work = done.work;
        const auto old = load<std::uint64_t>(reply + sizeof said);
        order.operand = work.what == verb::fetch_add ? old + work.operand
                        : old == work.expected       ? work.operand
                                                     : old;
        order.expected = old;
        order.what = kind::return_word;
        return queued_.push_front(done);
    }
    if (order.what >= kind::take_word) is_in_atomic_ = false;
    reply += sizeof said;
    for (const std::span<std::byte> part : done.results) {
        if (said == outcome::done) {
            std::copy_n(std::exchange(reply, reply + part.size()), part.size(), part.begin());
        }
    }
    if (order.what == kind::request) {
        ++requests_answered_;
    } else if (done.completes) {
        completions_.push_back(
            {done.work.label, refused_.erase(done.work.label) > 0 || said == outcome::refused});
    } else if (said == outcome::refused) {
        refused_.insert(done.work.label);
    }
}

void origin_adapter::move_on() {
    while (const std::byte* reply = flying_.empty() ? nullptr : ring_->take_reply()) {
        const job done = flying_.front();
        flying_.pop_front();
        hear(done, reply);
    }
    for (std::byte* to = nullptr; is_due() && (to = ring_->open_request()) != nullptr;) {
        const job next = queued_.front();
        queued_.pop_front();
        transmit(next, to);
    }
    is_urged_ = is_urged_ && (!queued_.empty() || is_in_atomic_);
}

}  // namespace farside::hostile
