#include "transport/rdma/session.hpp"

#include <algorithm>

#include "transport/rdma/port.hpp"

namespace farside::rdma {

using kind = header::kind;

bool session::take(const header& head, byte_view body) {
    if (head.what == kind::ping) awaited_ = requests_;
    if (head.what >= kind::ping) return true;
    if (head.what == kind::hello) return !is_welcomed_;
    if (head.what == kind::given_up) return ++given_up_ <= recalls_;
    if (head.what != kind::request || body.empty()) return false;
    if (missing_bytes_ == 0) {
        if (std::size_t{head.whole_bytes} + head.reply_bytes > limits.max_exchange_bytes ||
            head.reply_bytes == 0 || body.size() > head.whole_bytes) {
            return false;
        }
        arrival& added = inbox_.extend();
        added.request.clear();
        added.request.reserve(head.whole_bytes);
        added.bytes = head.reply_bytes;
        missing_bytes_ = head.whole_bytes;
        if (++requests_; head.reply_may_wait == 0) awaited_ = requests_;
    }
    if (body.size() > missing_bytes_) return false;
    std::vector<std::byte>& request = inbox_.back().request;
    request.insert(request.end(), body.begin(), body.end());
    missing_bytes_ -= body.size();
    queue_if_ready();
    return true;
}

void session::take_immediate(std::uint32_t value, std::size_t bytes_written) {
    if (missing_bytes_ > 0) return way_.fail("an immediate has come in the middle of a request");
    arrival& added = inbox_.extend();
    added.request.clear();
    added.bytes = bytes_written;
    added.value = value;
    queue_if_ready();
}

void session::queue_if_ready() {
    const bool has_whole = inbox_.size() > (missing_bytes_ > 0 ? 1 : 0);
    if (!has_whole || (reply_.is_pending() && !way_.has_failed()) || std::exchange(is_queued_, true)) return;
    port_.ready.push_back(this);
}

void session::start_serving(arrival& served) {
    constexpr std::size_t most_kept_bytes = 64 * kib;
    std::swap(served, inbox_.front());
    // The first few places are the ones in use, unless there is a flood.
    if (inbox_.size() > 4 && inbox_.front().request.capacity() > most_kept_bytes) inbox_.front() = {};
    inbox_.pop_front();
    is_being_served_ = true;
}

void session::end_serving(std::span<const std::byte> reply) {
    if (!reply.empty() && ++answered_ != awaited_ && std::ranges::equal(reply, zero_word)) {
        way_.owe_receipt();
    } else {
        reply_ = {{.what = kind::reply, .whole_bytes = static_cast<std::uint32_t>(reply.size())}, {reply}};
    }
    is_queued_ = is_being_served_ = false;
    way_.move_on();
    queue_if_ready();
    if (way_.has_failed()) port_.note_failure();
}

std::uint64_t session::recall(memory_key key) {
    unsent_recalls_.push_back(key);
    way_.move_on();
    return ++recalls_;
}

bool session::move_on() {
    if (!is_welcomed_) {
        const greeting own = port_.greeting_for(way_);
        if (!(is_welcomed_ = way_.try_send({.what = kind::welcome}, {bytes_of(own)}))) return true;
    }
    if (!way_.try_send(reply_)) return true;
    queue_if_ready();
    // A recall must follow the reply that has the key.
    for (; !unsent_recalls_.empty() && !is_being_served_; unsent_recalls_.pop_front()) {
        if (!way_.try_send({.what = kind::recall}, {bytes_of(unsent_recalls_.front())})) return true;
    }
    return false;
}

}  // namespace farside::rdma
