#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "transport/tcp/wire.hpp"

namespace farside::tcp {

// Tries all routes to a peer at once, and keeps for each of its interfaces the first that it answers on.
class dialer final : public connector {
public:
    // `own` must outlive it.
    dialer(std::span<const local_address> own, const contact& peer, bool same_stack, std::string peer_name,
           std::chrono::nanoseconds timeout);

    std::unique_ptr<link> take_link() override;
    bool is_trying() const override;
    std::string failure() const override;

private:
    struct attempt {
        route way;
        const local_address* source = nullptr;
        descriptor socket;
        greeting heard{};
        std::size_t heard_bytes = 0;
        std::size_t key_bytes_sent = 0;
        bool peer_is_known = false;
        bool was_dropped = false;
        std::int64_t redial_ns = 0;  // Zero unless it is waiting to dial again.
        std::string setback;         // The latest.

        bool is_open() const { return socket || redial_ns != 0; }
        std::string rail() const;
    };

    void dial(attempt& next);
    // Returns whether the peer has admitted it.
    bool advance(attempt& next, std::int64_t now);
    void setback(attempt& next, std::string cause, bool is_final) const;

    std::span<const local_address> own_;
    std::uint64_t peer_id_;
    std::array<std::byte, sizeof(secret_key) + filler_bytes> key_and_filler_{};
    std::string peer_name_;
    std::chrono::nanoseconds timeout_;
    std::int64_t deadline_ns_;
    std::vector<attempt> attempts_;
};

}  // namespace farside::tcp
