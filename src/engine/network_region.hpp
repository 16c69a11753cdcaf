#pragma once

#include <atomic>
#include <cstdint>

#include "engine/remote_attachments.hpp"
#include "engine/remote_peer.hpp"

namespace farside {

// The offsets for which small operations may go straight to a requester.
struct shortcut {
    std::atomic<std::uint64_t> size{0};  // Its release pairs with the acquire in holds().
    std::uint64_t start = 0;             // Zero if callers are concurrent.

    [[gnu::always_inline]] bool holds(std::uint64_t offset, std::uint64_t bytes) const {
        const std::uint64_t known_size = size.load(std::memory_order_acquire);
        return fits(offset - start, bytes, known_size);
    }
    void close() { size.store(0, std::memory_order_relaxed); }
};

// A remote rank's region, and this origin's operations on it. What has an order keeps to the home rail.
// Any thread may call it.
class network_region {
public:
    network_region(remote_peer& owner, requester& home, const distant_region& region, shortcut& to_home);
    network_region(const network_region&) = delete;
    network_region& operator=(const network_region&) = delete;

    // Has the owner register the region, so that adapters reach it. Signals and locks do without.
    void introduce() {
        // Pairs with the release in introduce_now().
        if (!is_introduced_.load(std::memory_order_acquire)) [[unlikely]] {
            introduce_now();
        }
    }
    // At its end, since the owner may give its key to another.
    void forget_refusals();

    requester& home() const { return home_; }
    // The caller has checked the range, unless the region is dynamic. `hull` holds all of `there`.
    pending transfer(action what, cursor& there, std::size_t bytes, offset_range hull, cursor& source,
                     cursor& result);

    void start_completing();
    bool complete();
    void complete_locally();
    void await_results();
    // Throws if the target has refused an operation, or is lost.
    void check();
    // Throws if anything sent to its owner has been lost, a signal included.
    void check_delivery() const { owner_.check_delivery(); }
    bool has_lost() const { return owner_.failure() != nullptr; }

    // Completes what has gone by other rails. Unless that is lost, a signal or a notice may then follow on
    // the home rail. The second throws if it is.
    void complete_other_rails();
    void prepare_to_signal();
    void signal_on_every_rail(std::size_t word, std::uint64_t value) {
        owner_.signal_on_every_rail(region_.id, word, {&value, 1});
    }

private:
    void introduce_now();
    bool take_refusal();
    bool complete_stripes();
    void open_shortcut(std::uint64_t offset);

    remote_peer& owner_;
    requester& home_;
    const distant_region region_;
    shortcut& shortcut_;
    std::atomic<bool> is_introduced_{false};

    caller_lock lock_;  // Guards the rest.
    remote_attachments attachments_{home_, region_.id};
    carrier::ticket last_stripes_{};  // Zero once they are complete.
    // The offsets of the striped atomics in flight, which later ones must not overtake.
    std::uint64_t striped_low_ = 0;
    std::uint64_t striped_high_ = 0;
    bool home_may_have_atomics_ = false;
};

}  // namespace farside
