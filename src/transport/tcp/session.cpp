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
    } else if (!stream_.receive(bytes_wanted())) {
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
    if (start == nullptr || stream_.space().size() < load<frame>(start).reply_bytes) return {};
    const std::span<std::byte> place =
        server.place({start + sizeof(frame), placed_head - sizeof(frame)}, wanted - sizeof(frame));
    if (place.size() == wanted - placed_head) return place;
    if (stream_.tail_bytes_received() > 0) stream_.give_up(EFAULT);
    return {};
}

bool session::serve_in_place(const request_server& server, std::span<std::byte> place) {
    if (!stream_.receive_tail(placed_head, place)) return false;
    const auto header = load<frame>(stream_.peek(placed_head));
    stream_.consume(placed_head);
    answer(server, header, {});
    return true;
}

void session::answer_next(const request_server& server) {
    const std::byte* start = stream_.peek(sizeof(frame));
    const auto next = load<frame>(start);
    if (stream_.space().size() < next.reply_bytes) return send_replies();
    stream_.consume(sizeof(frame) + next.request_bytes);
    answer(server, next, {start + sizeof(frame), next.request_bytes});
}

void session::answer(const request_server& server, frame header, byte_view request) {
    constexpr int most_held = declared.max_in_flight / 2;
    replies_are_due_ |= !header.reply_may_wait || ++held_replies_ > most_held;
    if (header.request_bytes == 0) return;
    const byte_view tail = server.answer(request, stream_.space().first(header.reply_bytes));
    stream_.commit(header.reply_bytes - tail.size());
    if (!tail.empty()) send_replies(tail);
}

void session::send_replies(byte_view tail) {
    is_blocked_ = !stream_.flush(tail, 0);
    replies_are_due_ = false;
    held_replies_ = 0;
}

}  // namespace farside::tcp
