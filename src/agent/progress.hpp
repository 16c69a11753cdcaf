#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "agent/agent_thread.hpp"
#include "agent/network_service.hpp"
#include "agent/poll_budget.hpp"
#include "base/backoff.hpp"
#include "base/locks.hpp"
#include "transport/transport.hpp"

namespace farside {

// Work that this process has begun and that must finish even if no caller comes back for it.
class unattended_work {
public:
    // Called by the agent thread about once a millisecond. Returns whether any work is left.
    virtual bool tick() noexcept = 0;

protected:
    ~unattended_work() = default;

private:
    friend class progress;

    relaxed<bool> is_watched_;
    int idle_ticks_ = -1;  // The agent's own. Negative while it is not on its list.
};

// What a wait is for, in case the user has to be told.
struct hold_up {
    const char* words = nullptr;  // With {} for the peer. Null for a wait that ends by itself.
    int rank = -1;                // The peer is known by one of these two.
    std::uint64_t process = 0;
    std::optional<std::uint32_t> lock_label;  // Of the regions whose lock it is, which may not be the call's.

    static hold_up none() { return {}; }
};

// Makes sure that requests aimed at this process are served (G6): by callers while they wait, and otherwise
// by the agent thread. Nobody announces that they are polling. A neighbour that gets no reply for a few
// microseconds wakes the agent, and keeps doing so, so no wake-up can be lost.
class progress {
public:
    struct hooks {
        bool (*assist)() = nullptr;  // Does some work for a peer with an idle core; false if there is none.
        void (*drive_host)() =
            nullptr;  // The peer we wait for may be waiting for one of the host's messages.
        // Called once in a wait that has outlasted the patience.
        void (*report)(const hold_up& cause) = nullptr;
        std::chrono::nanoseconds patience = std::chrono::nanoseconds::max();
    };

    progress(listener& incoming, hooks chores) : incoming_{incoming}, hooks_{chores} {}

    // Before any peer knows of the listener. It serves one at a time.
    void serve_also(network_transport& incoming);
    void stop_serving_network();

    bool serve() {
        if (incoming_.has_requests() && serve_now()) return true;
        network_service* network = network_.load(std::memory_order_acquire);  // Pairs with serve_also().
        return network != nullptr && network->poll();
    }
    // For a caller that has nothing else to do. After a request it stays a little, as more usually follow.
    bool serve_idly();

    template <class Done, class EachRound, class Cause = hold_up (*)()>
    void wait_until(Done done, EachRound each_round, Cause cause = hold_up::none) {
        for (backoff pace; !done();) {
            if (serve() || hooks_.assist()) {
                if (done()) return;
                pace.note_work();
            }
            if (pace.pause()) {
                if (pace.has_just_passed(hooks_.patience)) [[unlikely]] {
                    hooks_.report(cause());
                }
                each_round(pace.rounds());
                hooks_.drive_host();
            }
        }
    }
    template <class Done>
    void wait_until(Done done) {
        wait_until(done, [](std::uint64_t /*round*/) {});
    }

    // A program may call flush, sync or test in a loop to wait. Such calls count down, and at zero pass time,
    // which serves requests and drives the host about once a millisecond, however quick or slow the loop is.
    static bool count_down() { return poll_budget::spend(); }
    [[gnu::noinline]] void pass_time();

    // Runs `change` while no request is being executed, and no transport is using the memory of one.
    template <class Change>
    void between_requests(Change change) {
        network_service* network = network_.load(std::memory_order_acquire);
        const auto paused = network != nullptr ? network->pause() : std::unique_lock<spin_lock>{};
        const std::lock_guard guard{serving_};
        change();
    }
    // For a process that may be about to end, so that its origins still hear what has arrived.
    void release_replies() {
        if (network_service* network = network_.load(std::memory_order_acquire)) network->release_replies();
    }

    // With very many, ticks alone would fill the cores, so they are spaced out.
    void note_ranks_per_core(int ranks) {
        tick_spacing_.set(std::max(ranks / 4, 1));
        polls_.space_out(tick_spacing_.get());
    }

    void start_agent() { agent_.start(); }
    void stop_agents();
    bool has_agent() const { return agent_.is_wanted(); }

    // Has the work ticked until it has none left. It must live until forget().
    void note_traffic(unattended_work& work) {
        if (!work.is_watched_.get()) [[unlikely]] {
            watch(work);
        }
        if (!traffic_.load(std::memory_order_relaxed)) [[unlikely]] {
            start_ticking();
        }
    }
    void forget(unattended_work& work);

private:
    [[gnu::noinline]] bool serve_now();
    [[gnu::noinline]] void watch(unattended_work& work);
    [[gnu::noinline]] void start_ticking();
    void run_agent();
    void serve_as_agent();
    bool tick_all();

    // Whoever executes requests is one user of the atomic domains.
    static inline constinit spin_lock serving_;

    listener& incoming_;
    hooks hooks_;
    poll_budget polls_;
    std::atomic<network_service*> network_{nullptr};
    std::vector<std::unique_ptr<network_service>> services_;  // A caller may still be in an earlier one.
    relaxed<bool> caller_has_served_;
    relaxed<int> tick_spacing_{1};
    std::atomic<bool> traffic_{false};
    std::atomic<bool> ticking_{false};
    std::mutex newly_watched_lock_;
    std::vector<unattended_work*> newly_watched_;
    std::mutex watched_lock_;  // Held during a tick.
    std::vector<unattended_work*> watched_;
    agent_thread agent_{"farside-agent", [this] { run_agent(); }, [this] { incoming_.wake(); }};
};

}  // namespace farside
