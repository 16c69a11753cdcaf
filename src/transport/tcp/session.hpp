#pragma once

#include "transport/tcp/stream.hpp"

namespace farside::tcp {

// The target's end of one admitted connection. An origin that does not take its replies holds up only itself.
class session {
public:
    explicit session(descriptor socket) : stream_{std::move(socket)} {}

    // Reads once, and answers the requests that are whole. Returns whether anything moved.
    bool serve(const request_server& server);

    void release_replies();

    const descriptor& socket() const { return stream_.socket(); }
    bool waits_to_write() const { return is_blocked_; }
    bool holds_replies() const { return held_replies_ > 0; }
    bool is_over() const { return stream_.failure() != 0; }

private:
    std::size_t bytes_wanted();
    std::span<std::byte> place_for_rest(const request_server& server);
    bool serve_in_place(const request_server& server, std::span<std::byte> place);
    void answer_next(const request_server& server);
    void commit_reply(frame header, reply_tail tail = {});
    void send_replies(reply_tail tail = {});

    stream stream_;
    bool is_blocked_ = false;
    bool place_is_withdrawn_ = false;  // For the request that is arriving.
    bool is_one_way_ = false;          // The last request wanted no reply.
    bool replies_are_due_ = false;
    int held_replies_ = 0;
};

}  // namespace farside::tcp
