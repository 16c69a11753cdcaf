#pragma once

#include <atomic>
#include <optional>

#include "engine/inbox.hpp"
#include "engine/team.hpp"
#include "native/credit.hpp"
#include "native/key.hpp"

namespace farside::native {

// This process's traffic to one member. All that has an order keeps to one link. Any thread may use it.
class channel {
public:
    channel(const team& members, int rank, region_name mailbox, std::uint64_t turn);

    int rank() const { return rank_; }
    const region_name& mailbox() const { return mailbox_; }
    // One of these is null.
    peer* neighbour() const { return neighbour_; }
    remote_peer* remote() const { return remote_; }

    // Connects, the first time.
    requester& home() {
        requester* known = home_.load(std::memory_order_acquire);  // Pairs with the release in connect().
        return known != nullptr ? *known : connect();
    }
    // Whether home() would be brief. Repeated, it comes true.
    bool try_connect() { return remote_ == nullptr || is_connected() || remote_->try_connect(); }
    bool is_connected() const { return home_.load(std::memory_order_acquire) != nullptr; }
    void note_stripes(carrier::ticket operation);

    bool await_room(deadline limit);
    // Reserves room for events in its inbox, without a wait. Throws if it is known to be gone.
    bool try_reserve(std::size_t cost);
    credit& events() { return credit_; }
    carrier::ticket send(const packed_event& packed) {
        return home().announce(event_action, mailbox_.id, mailbox_.start, packed.bytes());
    }

    bool flush(carrier::milestone goal, deadline limit);
    // Throws if the member is lost, or once if it has refused something since the last call. It needs
    // is_connected().
    void check();

    // Why the member will do nothing more, if that is so. Repeated, it finds out within the time-out.
    std::optional<std::string> absence();

private:
    // The tickets that a flush waits for.
    struct marks {
        requester::flush_tickets on_home;
        carrier::ticket on_stripes{};
    };

    std::optional<marks> try_start_flush(carrier::milestone goal);
    bool has_reached(const marks& awaited);
    [[gnu::cold]] requester& connect();
    std::uint64_t refusal_count() const;

    int rank_;
    peer* neighbour_ = nullptr;
    remote_peer* remote_ = nullptr;
    std::uint64_t turn_;
    region_name mailbox_;
    std::mutex connecting_;
    std::atomic<requester*> home_{nullptr};
    std::atomic<carrier::ticket> last_stripes_{};
    std::atomic<std::uint64_t> refusals_reported_{0};
    credit credit_;

    std::mutex asking_;  // Guards the rest.
    carrier::ticket question_{};
    std::optional<std::string> absence_;
};

}  // namespace farside::native
