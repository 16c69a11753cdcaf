#pragma once

#include "base/fence.hpp"
#include "transport/rdma/channel.hpp"

namespace farside::rdma {

// The origin's end of a connection, from when it is dialled. Whoever polls the port moves it on.
class origin_link final : public link, channel::user {
public:
    // `description` names the peer and the device.
    origin_link(port& home, const contact& peer, std::uint8_t peer_adapter, std::string description);
    origin_link(const origin_link&) = delete;
    origin_link& operator=(const origin_link&) = delete;
    ~origin_link() override;

    // Goes on connecting. The second is then empty while there is hope.
    bool is_welcome();
    std::string setback();

    capabilities declared() const override { return declared_; }
    std::string rail_name() const override;
    std::byte* open_request() override;
    void send(std::size_t request_bytes, std::size_t reply_bytes, sequel next, const tails& ends) override;
    const std::byte* take_reply() override;
    void hurry() override;
    void wake_peer() override { hurry(); }
    const std::string* failure() override;
    bool post(const rdma_operation& work) override;
    void ring_doorbell() override;
    std::optional<rdma_completion> take_completion() override;
    memory_key take_recalled_key() override;

private:
    struct awaited_reply {
        std::vector<std::byte> head;
        std::size_t head_bytes = 0;
        std::span<std::byte> tail;
        std::size_t exchange_bytes = 0;
    };

    bool take(const header& head, byte_view body) override;
    bool take_part_of_reply(byte_view body);
    void take_welcome(const greeting& theirs);
    bool move_on() override;
    bool has_room() const;

    port& port_;
    channel* way_;
    capabilities declared_;
    secret_key peers_key_;
    bool has_greeted_ = false;
    bool is_welcome_ = false;
    std::string description_;
    std::string failure_;

    // At most one of these two is unfinished, which keeps them in order.
    long_message request_;
    std::optional<rdma_operation> operation_;
    sparse_array<std::byte> request_space_{limits.max_exchange_bytes};

    fifo<awaited_reply> replies_;
    std::size_t whole_replies_ = 0;
    std::size_t bytes_of_next_reply_ = 0;
    std::size_t bytes_in_flight_ = 0;
    std::vector<std::byte> taken_reply_;
    bool reply_may_wait_ = false;  // The last request's. It needs no lock.
    bool is_ping_due_ = false;

    fifo<memory_key> recalled_;
    // So that asking needs no lock. Whoever misses it is refused by post(), which looks under the lock.
    relaxed<bool> has_recalled_;
    std::size_t unanswered_recalls_ = 0;
    std::optional<std::uint64_t> work_before_answer_;
};

}  // namespace farside::rdma
