#include "transport/tcp/session.hpp"

#include <cerrno>

namespace farside::tcp {

bool session::serve(request_handler answer) {
    if (is_blocked_) {
        send_replies();
        if (is_blocked_) return false;
    } else if (!stream_.receive(bytes_wanted())) {
        return false;
    }
    while (!is_blocked_ && stream_.peek(bytes_wanted()) != nullptr && !is_over()) answer_next(answer);
    if (replies_are_due_) send_replies();
    return true;
}

// For the next frame, and if that is there, for its request too.
std::size_t session::bytes_wanted() {
    const std::byte* start = stream_.peek(sizeof(frame));
    if (start == nullptr) return sizeof(frame);
    const auto next = load<frame>(start);
    if (next.request_bytes % 8 != 0 ||
        std::size_t{next.request_bytes} + next.reply_bytes > declared.max_exchange_bytes) {
        stream_.give_up(EPROTO);
        return sizeof(frame);
    }
    return sizeof(frame) + next.request_bytes;
}

void session::answer_next(request_handler answer) {
    constexpr int most_held = declared.max_in_flight / 2;

    const std::byte* start = stream_.peek(sizeof(frame));
    const auto next = load<frame>(start);
    if (stream_.space().size() < next.reply_bytes) return send_replies();
    stream_.consume(sizeof(frame) + next.request_bytes);
    replies_are_due_ |= !next.reply_may_wait || ++held_replies_ > most_held;
    if (next.request_bytes == 0) return;

    const byte_view tail =
        answer({start + sizeof(frame), next.request_bytes}, stream_.space().first(next.reply_bytes));
    stream_.commit(next.reply_bytes - tail.size());
    if (!tail.empty()) send_replies(tail);
}

void session::send_replies(byte_view tail) {
    is_blocked_ = !stream_.flush(tail, 0);
    replies_are_due_ = false;
    held_replies_ = 0;
}

}  // namespace farside::tcp
