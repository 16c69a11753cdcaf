#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "agent/requester.hpp"

namespace farside {

// Holds a region's operations back until its procedure lets them in, which is how a lock is taken together
// with the first operations under it. They go behind the call, in one request. If the call does not return
// zero the target skips them, and they go again with the next call, which passes back what the last one
// returned. So nothing waits at the target, and the link stays free for others. Any thread may use it.
class gate {
public:
    // The top bits of what a call returns: the microseconds to let pass before the next.
    static constexpr unsigned pause_shift = 48;
    static constexpr std::size_t most_held_bytes = 32 * kib;

    enum class asking : bool { on_first_use, soon };

    gate(requester& via, region_id region) : via_{via}, region_{region} {}
    gate(const gate&) = delete;
    gate& operator=(const gate&) = delete;
    ~gate() { abandon(); }

    void shut(std::uint64_t selector, asking when);
    // The acquire pairs with the release in advance().
    bool is_open() const { return state_.load(std::memory_order_acquire) == state::open; }
    bool is_unused() const { return state_.load(std::memory_order_acquire) == state::unused; }
    // Opens an unused one without a call.
    void forget();
    // Drops what is held. If it was asking, it never opens again.
    void abandon();
    bool is_asking() const {
        const state now = state_.load(std::memory_order_acquire);
        return now >= state::to_ask && now <= state::granted;
    }

    // Returns false, and does nothing, if the gate is open or the operation too large or irregular to hold.
    bool try_hold(action what, cursor there, std::size_t bytes, cursor source, cursor result);

    // Moves on as far as it can without waiting, and returns false while it is still asking.
    bool try_pass();
    // Adds a last call behind what is held. Returns false, and does nothing, if the gate is open.
    bool try_hold_last_call(std::uint64_t selector);

private:
    friend class requester;

    enum class state : std::uint8_t { open, unused, to_ask, asked, granted, abandoned };

    // These need the requester's lock.
    void start_asking();
    std::byte* hold(const prepared_command& added);
    bool advance();
    void hear_answer();
    std::int64_t pause_at_observed_pace(std::int64_t now, std::int64_t asked_for_ns) const;

    requester& via_;
    region_id region_;
    std::atomic<state> state_{state::open};
    std::vector<prepared_command> commands_;  // The call comes first.
    std::vector<std::byte> sources_;
    std::size_t held_bytes_ = 0;
    // What the latest request had.
    std::uint64_t request_ = 0;
    std::size_t commands_sent_ = 0;
    std::size_t sources_sent_ = 0;
    std::uint64_t answer_ = 0;
    struct {
        std::int64_t at_ns = 0;
        std::int64_t asked_for_ns = 0;
    } first_refusal_;
    std::int64_t unchanged_since_ns_ = 0;
    std::int64_t next_call_ns_ = 0;
};

}  // namespace farside
