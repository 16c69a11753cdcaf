#pragma once

#include <atomic>
#include <deque>
#include <unordered_set>

#include "base/sparse_array.hpp"
#include "transport/hostile/dice.hpp"
#include "transport/hostile/wire.hpp"

namespace farside::hostile {

// What a process has posted on each adapter, by rdma_operation::verb, and then its requests.
using post_counts = std::array<std::array<std::atomic<std::uint64_t>, 6>, most_adapters>;

// One connection, which takes every liberty of its traits. It holds work back until it is waited for, and
// moves only while it is called.
class origin_adapter final : public link {
public:
    origin_adapter(std::unique_ptr<link> ring, const hostility& chosen, const capabilities& claimed,
                   post_counts& counts);

    capabilities declared() const override { return claimed_; }
    void connect() override { ring_->connect(); }
    std::byte* open_request() override;
    void send(std::size_t request_bytes, std::size_t reply_bytes, sequel next, const tails& ends) override;
    const std::byte* take_reply() override;
    void hurry() override;
    bool push() override;
    void wake_peer() override;
    const std::string* failure() override;
    bool post(const rdma_operation& work) override;
    std::optional<rdma_completion> take_completion() override;

private:
    struct job {
        packet order;
        std::array<byte_view, 2> sources{};
        std::array<std::span<std::byte>, 2> results{};
        rdma_operation work{};
        std::uint32_t lag = 0;  // How many later ones may pass it.
        bool completes = true;  // With this packet.
    };

    std::byte* slot(std::uint64_t request) const;
    void choose_held_part(packet& order, dice& rolls) const;
    bool may_pass(const job& later, const job& earlier) const;
    bool is_due();
    void transmit(job next, std::byte* to);
    void hear(job done, const std::byte* reply);
    void move_on();

    std::unique_ptr<link> ring_;
    const hostility chosen_;
    const capabilities claimed_;
    const capabilities actual_ = declared_for(chosen_);
    post_counts& counts_;
    const std::uint64_t connection_;

    sparse_array<std::byte> slots_;
    std::uint64_t requests_sent_ = 0;
    std::uint64_t requests_answered_ = 0;
    std::uint64_t replies_taken_ = 0;

    std::uint64_t posts_ = 0;   // Those that were taken.
    std::uint64_t writes_ = 0;  // Counted apart, since the engine's own reads depend on timing.
    bool has_refused_post_ = false;
    std::size_t posts_open_ = 0;
    std::deque<job> queued_;
    std::deque<job> flying_;
    std::deque<rdma_completion> completions_;
    std::unordered_set<std::uint64_t> refused_;  // The labels of writes that complete with their landing.
    bool is_urged_ = false;
    bool is_in_atomic_ = false;
    bool has_torn_write_ = false;
    std::int64_t dawdle_until_ns_ = 0;
};

}  // namespace farside::hostile
