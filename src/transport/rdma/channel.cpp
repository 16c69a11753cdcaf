#include "transport/rdma/channel.hpp"

#include "base/text.hpp"
#include "transport/rdma/port.hpp"

namespace farside::rdma {
namespace {

using kind = header::kind;

// The last credit is for giving credits back, so two ends that flood each other cannot deadlock.
constexpr std::uint8_t kept_credits = 1;

}  // namespace

channel::channel(port& home, std::uint32_t number, std::uint64_t ticket, std::unique_ptr<wire> line)
    : port_{home},
      number_{number},
      ticket_{ticket},
      queue_{*this, home.device(), home.blocks(), home.unfinished_work},
      line_{std::move(line)} {}

void channel::learn(const greeting& theirs) {
    peers_number_ = theirs.channel;
    probe_word_ = theirs.probe_word;
}

bool channel::try_send(header head, const message_parts& body) {
    if (!failure_.empty() || credits_ <= (head.what == kind::credits ? 0 : kept_credits)) return false;
    work* added =
        queue_.try_add(work::verb::send, sizeof head + body[0].size() + body[1].size() + body[2].size());
    if (added == nullptr) return false;
    --credits_;
    is_answer_due_ = false;
    head.ticket = ticket_;
    head.channel = peers_number_;
    head.number = next_to_send_++;
    head.credits = std::exchange(credits_owed_, 0);
    head.receipts = std::exchange(receipts_owed_, 0);
    added->wakes = head.what != kind::reply;  // Whoever has asked is looking for it.
    store(added->local.data(), head);
    std::byte* end = added->local.data() + sizeof head;
    for (const byte_view part : body) end = std::copy(part.begin(), part.end(), end);
    return true;
}

bool channel::try_send(long_message& rest) {
    while (rest.is_pending()) {
        message_parts body;
        message_parts after;
        std::size_t room = port_.device().has.message_bytes - sizeof(header);
        for (std::size_t part = 0; part < body.size(); ++part) {
            body[part] = rest.unsent[part].first(std::min(room, rest.unsent[part].size()));
            after[part] = rest.unsent[part].subspan(body[part].size());
            room -= body[part].size();
        }
        if (!try_send(rest.head, body)) return false;
        rest.unsent = after;
        if (rest.is_pending()) queue_.ring_doorbell(*line_);  // It travels while the next is copied.
    }
    return true;
}

bool channel::try_post(rdma_operation& rest) {
    const bool has_immediate = rest.what == rdma_operation::verb::write_with_immediate;
    if (!failure_.empty() || (has_immediate && credits_ <= kept_credits)) return false;
    work_queue::job* added = nullptr;
    do {
        if (added != nullptr) queue_.ring_doorbell(*line_);  // As above.
        added = queue_.try_add_part(rest);
        if (added == nullptr) return false;
    } while (!added->ends_operation);
    if (has_immediate) {
        --credits_;
        added->wakes = true;
        added->immediate = rest.immediate;
        added->immediate_label = peers_number_ << 8 | next_to_send_++;
    }
    return true;
}

// A read shows that the peer is there even while it is stopped.
bool channel::try_probe() {
    if (probe_word_.key == memory_key::none) return try_send({.what = kind::ping});
    work* added = queue_.try_add(work::verb::read, sizeof(std::uint64_t));
    if (added == nullptr) return false;
    added->address = probe_word_.start;
    added->credential = probe_word_.credential;
    return true;
}

void channel::move_on() {
    if (has_failed()) return;
    if (is_probe_due_) is_probe_due_ = !try_probe();
    bool is_held_up = user_ != nullptr && user_->move_on();
    if (is_answer_due_ || credits_owed_ >= credits_per_wire / 2) {
        is_held_up |= !try_send({.what = kind::credits});
    }
    if (queue_.has_unposted()) queue_.ring_doorbell(*line_);
    if (is_held_up || is_probe_due_ || queue_.has_unposted()) port_.list(*this);
}

void channel::receive(byte_view message) {
    silent_checks_ = 0;
    if (const std::uint8_t number = load<header>(message.data()).number; number != next_to_handle_) {
        early_[number] = {{message.begin(), message.end()}};
        return;
    }
    handle(message);
    handle_early_arrivals();
}

void channel::take_immediate(std::optional<std::uint8_t> number, std::uint32_t value,
                             std::size_t bytes_written) {
    silent_checks_ = 0;
    if (number && *number != next_to_handle_) {
        early_[*number] = {{}, value, bytes_written};
        return;
    }
    handle_immediate(value, bytes_written);
    handle_early_arrivals();
}

void channel::handle_early_arrivals() {
    while (!early_.empty()) {
        const auto next = early_.extract(next_to_handle_);
        if (!next) return;
        const auto& [message, value, bytes_written] = next.mapped();
        message.empty() ? handle_immediate(value, bytes_written) : handle(message);
    }
}

void channel::note_handled() {
    ++next_to_handle_;
    ++credits_owed_;
    port_.list(*this);
}

void channel::handle_immediate(std::uint32_t value, std::size_t bytes_written) {
    note_handled();
    if (user_ != nullptr) user_->take_immediate(value, bytes_written);
}

void channel::handle(byte_view message) {
    const auto head = load<header>(message.data());
    note_handled();
    credits_ += head.credits;
    is_answer_due_ |= head.what == kind::ping;
    if (head.what == kind::farewell) fail(peer_has_left);
    if (user_ != nullptr && !user_->take(head, message.subspan(sizeof head))) {
        fail("it has sent a message that makes no sense. Run one version of Farside on all ranks");
    }
}

void channel::complete(work_queue::job& done, const char* cause) {
    if (cause == nullptr && done.what == work::verb::read) silent_checks_ = 0;
    queue_.complete(done, cause != nullptr);
    if (cause == nullptr) return;
    if (!has_failed()) fail(cause);
    port_.note_failure();
}

void channel::fail(std::string_view cause) {
    if (!failure_.empty()) return;
    failure_ = cause;
    failed_ns_ = now_ns();
    queue_.abandon();
    if (port_.is_open()) line_->sever();
    port_.note_failure();
}

bool channel::has_failed() {
    if (!line_->failure.empty()) fail(line_->failure);
    return !failure_.empty();
}

void channel::check_peer_is_there() {
    const std::int64_t now = now_ns();
    if (now < next_check_ns_ || has_failed()) return;
    const std::int64_t timeout_ns = port_.timeout().count();
    next_check_ns_ = now + timeout_ns / 32;
    port_.attend();
    // Checks may be far apart, and this process may itself have been stopped between two.
    constexpr int least_checks = 5;
    if (++silent_checks_ == 2) {
        probed_ns_ = now;
        is_probe_due_ = true;
        move_on();
    } else if (silent_checks_ >= least_checks && now - probed_ns_ > timeout_ns / 4 * 3) {
        fail(text("the link has gone silent. Check the network, or raise FARSIDE_TIMEOUT from {} seconds",
                  static_cast<double>(timeout_ns) / 1e9));
    }
}

const std::string* channel::settled_failure() {
    constexpr std::int64_t patience_ns = 500'000'000;
    if (!has_failed()) return nullptr;
    if (queue_.has_lent_memory() && port_.is_open()) {
        if (now_ns() - failed_ns_ < patience_ns) return nullptr;
        port_.close("the adapter was closed, since it would not give back a buffer meant for a lost peer");
    }
    return &failure_;
}

}  // namespace farside::rdma
