#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "agent/gate.hpp"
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
    // `check_entry` is called during a long wait at the gate, and throws if that will never end.
    network_region(remote_peer& owner, requester& home, const distant_region& region, shortcut& to_home,
                   std::function<void()> check_entry);

    network_region(const network_region&) = delete;
    network_region& operator=(const network_region&) = delete;
    ~network_region() { delete lockout_.load(); }

    requester& home() const { return home_; }
    // The caller has checked the range, unless the region is dynamic. `hull` holds all of `there`.
    pending transfer(action what, cursor& there, std::size_t bytes, offset_range hull, cursor& source,
                     cursor& result);

    // From now on operations wait until the procedure lets them in.
    void enter(std::uint64_t selector, gate::asking when);
    bool is_asking() const { return gate_.is_asking(); }
    // Whether the procedure has been called since enter(), or will be.
    bool has_entered() const { return has_entry_ && !gate_.is_unused(); }
    // Waits until operations may go in, or never will. check() then throws.
    void pass_gate();
    // The same, and it throws if they never will.
    void await_entry() {
        pass_gate();
        if (!gate_.is_open()) check();
    }
    // Has the procedure called once everything before is complete, unless the entry was never used or
    // something has been lost.
    // Returns whether complete() has operations to wait for.
    bool leave(std::uint64_t selector);

    void start_completing();
    bool complete();
    void complete_locally();
    void await_results();
    // Throws if the target has refused an operation, or is lost.
    void check();
    // Throws if anything sent to its owner has been lost, a signal included.
    void check_delivery() const { owner_.check_delivery(); }
    bool has_lost() const { return owner_.failure() != nullptr; }

    // Completes what has gone by other rails, and checks the delivery. Then a signal may follow on the home
    // rail.
    void prepare_to_signal();
    void signal_on_every_rail(std::size_t word, std::uint64_t value) {
        owner_.signal_on_every_rail(key_, word, {&value, 1});
    }

private:
    void check_attached(const cursor& there, std::size_t bytes, offset_range hull);
    bool take_refusal();
    bool complete_stripes();
    void open_shortcut(std::uint64_t offset);

    remote_peer& owner_;
    requester& home_;
    region_id key_;
    std::uint64_t size_;
    bool is_dynamic_;
    std::uint32_t label_;
    shortcut& shortcut_;
    std::function<void()> check_entry_;
    gate gate_{home_, key_};
    bool has_entry_ = false;
    std::atomic<const error*> lockout_{nullptr};  // Why the gate was abandoned. Released by pass_gate().

    caller_lock lock_;  // Guards the rest.
    remote_attachments attachments_{home_, key_};
    carrier::ticket last_stripes_{};  // Zero once they are complete.
    // The offsets of the striped atomics in flight, which later ones must not overtake.
    std::uint64_t striped_low_ = 0;
    std::uint64_t striped_high_ = 0;
    bool home_may_have_atomics_ = false;
};

}  // namespace farside
