#pragma once

#include "transport/rdma/channel.hpp"

namespace farside::rdma {

// The target's end of one admitted connection. An origin that does not take its replies holds up only itself.
// It needs its port's lock.
class session final : channel::user {
public:
    // A request or an immediate.
    struct arrival {
        std::vector<std::byte> request;  // Empty for an immediate.
        std::size_t bytes = 0;           // Of the reply, or those written.
        std::uint32_t value = 0;
    };

    session(port& home, channel& way) : port_{home}, way_{way} { way_.set_user(this); }
    session(const session&) = delete;
    session& operator=(const session&) = delete;
    ~session() { way_.set_user(nullptr); }

    channel& way() { return way_; }

    // Exchanges the oldest for one that has been served. Its reply is then built in reply_space(), for which
    // the lock is not needed.
    void start_serving(arrival& served);
    std::span<std::byte> reply_space(std::size_t bytes) const { return {reply_space_.data(), bytes}; }
    void end_serving(std::span<const std::byte> reply);
    // What has come is served even if its origin has ended since.
    bool is_over() { return !is_queued_ && way_.has_failed(); }

    // Returns the number of this recall.
    std::uint64_t recall(memory_key key);
    bool has_given_up(std::uint64_t recall) const { return given_up_ >= recall; }

private:
    bool take(const header& head, byte_view body) override;
    void take_immediate(std::uint32_t value, std::size_t bytes_written) override;
    bool move_on() override;
    void queue_if_ready();

    port& port_;
    channel& way_;
    bool is_welcomed_ = false;
    fifo<arrival> inbox_;
    std::size_t missing_bytes_ = 0;  // Of the last in the inbox.
    std::uint64_t requests_ = 0;
    std::uint64_t answered_ = 0;
    std::uint64_t awaited_ = 0;  // The origin wants the replies to that many.
    bool is_queued_ = false;     // At the port, or being served.
    bool is_being_served_ = false;
    sparse_array<std::byte> reply_space_{limits.max_exchange_bytes};
    long_message reply_;
    fifo<memory_key> unsent_recalls_;
    std::uint64_t recalls_ = 0;
    std::uint64_t given_up_ = 0;
};

}  // namespace farside::rdma
