#pragma once

#include "transport/tcp/stream.hpp"

namespace farside::tcp {

// The target's end of one admitted connection. An origin that does not take its replies holds up only itself.
class session {
public:
    explicit session(descriptor socket) : stream_{std::move(socket)} {}

    // Reads once, and answers the requests that are whole. Returns whether anything moved.
    bool serve(request_handler answer);

    const descriptor& socket() const { return stream_.socket(); }
    bool waits_to_write() const { return is_blocked_; }
    bool holds_replies() const { return held_replies_ > 0; }
    bool is_over() const { return stream_.failure() != 0; }

private:
    std::size_t bytes_wanted();
    void answer_next(request_handler answer);
    void send_replies(byte_view tail = {});

    stream stream_;
    bool is_blocked_ = false;
    bool replies_are_due_ = false;
    int held_replies_ = 0;
};

}  // namespace farside::tcp
