#include "transport/tcp/session.hpp"

#include <cerrno>

namespace farside::tcp {
namespace {

constexpr std::size_t placed_head = sizeof(frame) + request_server::start_bytes;

}  // namespace

bool session::serve(const request_server& server) {
    if (is_blocked_) {
        send_replies();
        if (is_blocked_) return false;
    } else if (const std::span<std::byte> place = place_for_rest(server); !place.empty()) {
        const std::size_t before = stream_.tail_bytes_received();
        if (!serve_in_place(server, place)) return stream_.tail_bytes_received() != before;
    } else if (!stream_.receive(bytes_wanted(),
                                is_one_way_ ? stream::reading::by_peeking : stream::reading::plainly)) {
        return false;
    }
    while (!is_blocked_ && stream_.peek(bytes_wanted()) != nullptr && !is_over()) answer_next(server);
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

// Asked anew for each read, in case the target has withdrawn the memory.
std::span<std::byte> session::place_for_rest(const request_server& server) {
    const std::size_t wanted = bytes_wanted();
    const std::byte* start = wanted > declared.least_tail_bytes ? stream_.peek(placed_head) : nullptr;
    if (start == nullptr || place_is_withdrawn_ || stream_.space().size() < load<frame>(start).reply_bytes) {
        return {};
    }
    const std::span<std::byte> place =
        server.place({start + sizeof(frame), placed_head - sizeof(frame)}, wanted - sizeof(frame));
    if (!place.empty()) return place;
    place_is_withdrawn_ = stream_.drop_tail();
    return {};
}

bool session::serve_in_place(const request_server& server, std::span<std::byte> place) {
    constexpr std::size_t unplaced = request_server::unplaced_bytes;
    if (!stream_.receive_tail(placed_head, place, unplaced)) return false;
    const std::byte* start = stream_.peek(placed_head + unplaced);
    const auto header = load<frame>(start);
    stream_.consume(placed_head + unplaced);
    server.conclude({start + sizeof(frame), request_server::start_bytes},
                    byte_view{start + placed_head, unplaced}, stream_.space().first(header.reply_bytes));
    commit_reply(header);
    return true;
}

void session::answer_next(const request_server& server) {
    const std::byte* start = stream_.peek(sizeof(frame));
    const auto next = load<frame>(start);
    if (stream_.space().size() < next.reply_bytes) return send_replies();
    stream_.consume(sizeof(frame) + next.request_bytes);
    if (next.request_bytes == 0) return commit_reply({0, 0, next.reply_may_wait});

    const byte_view request{start + sizeof(frame), next.request_bytes};
    const std::span<std::byte> reply = stream_.space().first(next.reply_bytes);
    if (!std::exchange(place_is_withdrawn_, false)) return commit_reply(next, server.answer(request, reply));
    server.conclude(request, std::nullopt, reply);
    commit_reply(next);
}

void session::commit_reply(frame header, reply_tail tail) {
    constexpr int most_held = declared.max_in_flight / 2;
    replies_are_due_ |= !header.reply_may_wait || ++held_replies_ > most_held;
    stream_.commit(header.reply_bytes - tail.bytes.size());
    if (!tail.bytes.empty()) send_replies(tail);
    is_one_way_ = header.reply_may_wait;
}

// What the kernel does not take now goes with the next reply, as it would have.
void session::release_replies() {
    stream_.drop_peeked();  // Closing a socket with unread data would reset it.
    if (holds_replies() && !is_blocked_) stream_.flush();
}

void session::send_replies(reply_tail tail) {
    is_blocked_ = !stream_.flush(tail.bytes, 0, tail.may_be_lent);
    replies_are_due_ = false;
    held_replies_ = 0;
}

}  // namespace farside::tcp
