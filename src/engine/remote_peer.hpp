#pragma once

#include <chrono>
#include <functional>
#include <mutex>

#include "engine/striper.hpp"

namespace farside {

// A process that is reached over a network. Its links are made on first use. It is kept while a team has it,
// or a link to it works.
class remote_peer {
public:
    using dial_function = std::function<std::unique_ptr<connector>()>;

    remote_peer(std::uint64_t id, dial_function dial, progress& waiting)
        : id_{id}, dial_{std::move(dial)}, progress_{waiting} {}

    // Waits for one rail, and at least `grace` for the others, which may also join later. Throws if none
    // reaches the peer, and from then on at once.
    void connect(std::chrono::nanoseconds grace = std::chrono::milliseconds{3});

    // Waits until no rail is still being tried.
    void connect_all();
    // Goes on connecting without a wait, and returns whether connect() would now be brief. It throws as that
    // does.
    bool try_connect();
    // 56 bits, the same in every process.
    std::uint64_t id() const { return id_; }
    bool is_connected() const { return is_connected_.load(std::memory_order_acquire); }
    bool is_lost() const { return is_connected() && failure() != nullptr; }
    // Looks at the links that there are, and makes none.
    bool has_working_link();
    progress& waiting() const { return progress_; }

    // These need connect() first.
    const rail_list& rails() const { return state_->rails; }
    striper& stripes() { return state_->stripes; }
    bool has_several_rails();
    // Not null once a request has been lost on any rail.
    const std::string* failure() const;
    // Throws what that says.
    void check_delivery() const;
    // For bad news, when it is not known which rails still work.
    void signal_on_every_rail(region_id region, std::size_t word,
                              std::span<const std::uint64_t> values) const;
    // Successive turns get different rails, but none that is known to be far worse than another.
    requester& home_rail(std::uint64_t turn);

    // For a caller that waits for the peer to act. Repeated, it throws within the time-out if that cannot
    // come.
    void check_is_there();
    // Waits until nothing is in flight. It must be connected.
    void drain();

private:
    struct connection {
        connection(progress& waiting, std::uint64_t id) : stripes{rails, waiting, id} {}
        rail_list rails;
        striper stripes;
    };

    void start_dialling();
    void adopt_links();
    void adopt_late_links();

    std::uint64_t id_;
    dial_function dial_;
    progress& progress_;
    std::mutex connecting_;
    std::unique_ptr<connector> connector_;  // While some rails are still being tried.
    std::string failure_;
    std::unique_ptr<connection> state_;
    std::atomic<bool> is_connected_{false};  // Released by connect().
    relaxed<bool> is_trying_;
};

}  // namespace farside
