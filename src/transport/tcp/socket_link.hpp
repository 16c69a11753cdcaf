#pragma once

#include <array>
#include <chrono>
#include <string>

#include "transport/tcp/stream.hpp"

namespace farside::tcp {

// The origin's end of an admitted connection.
class socket_link final : public link {
public:
    // `description` names the peer and the rail.
    socket_link(descriptor socket, std::string interface, std::string description,
                std::chrono::nanoseconds timeout);

    capabilities declared() const override;
    std::string rail_name() const override { return interface_; }
    std::byte* open_request() override;
    void send(std::size_t request_bytes, std::size_t reply_bytes, sequel next, const tails& ends) override;
    const std::byte* take_reply() override;
    void hurry() override;
    void wake_peer() override { hurry(); }
    const std::string* failure() override;

private:
    const std::byte* take_reply_with_tail(std::size_t head_bytes, std::span<std::byte> tail);
    void send_empty_frame();
    void check_rail(std::int64_t now);

    stream stream_;
    struct expected_reply {
        std::size_t head_bytes;
        std::span<std::byte> tail;
    };
    std::array<expected_reply, tcp::declared.max_in_flight + 1> replies_{};
    std::size_t sent_ = 0;
    std::size_t taken_ = 0;
    bool reply_is_held_ = false;

    std::chrono::nanoseconds round_trip_;
    std::int64_t timeout_ns_;
    std::int64_t next_check_ns_ = 0;
    std::int64_t unanswered_since_ns_ = 0;  // Zero while the peer's kernel owes no acknowledgement.
    bool ignores_probes_ = false;
    std::string interface_;
    std::string description_;
    std::string failure_;
};

}  // namespace farside::tcp
