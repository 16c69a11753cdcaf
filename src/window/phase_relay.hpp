#pragma once

#include <array>

#include "window/claim_table.hpp"
#include "window/grant.hpp"
#include "window/phase_lock.hpp"

namespace farside {

// A leader's part in keeping all hosts in one phase. The leaders form a tree, and each keeps the phase that
// it was last granted until the one above recalls it. So only a change of phase costs messages, and only to
// the hosts that take locks. All of it needs the mailbox's guard.
class phase_relay {
public:
    // The values of words::idle_watch. A rank that leaves the phase clears it, and for the second nudges the
    // leader.
    static constexpr std::uint64_t notes_leavers = 1;
    static constexpr std::uint64_t awaits_leaver = 2;

    phase_relay(const region_set& regions, lock_mailbox& mail);

    // From a leader below, and from the one above.
    lock_message read(const lock_message& report);
    lock_message hear(const lock_message& news);

    void settle();
    void check_peers();

private:
    struct phase_of_host {
        using attempt = phase_lock::attempt;

        attempt start(int /*rank*/, lock_mode mode) const { return {lock, mode}; }
        void release(int /*rank*/, lock_mode mode) const { lock.leave(mode); }
        bool is_wanted() const { return lock.is_closing(); }

        phase_lock lock;
    };

    static constexpr std::array modes{lock_mode::shared, lock_mode::exclusive};

    claim_table<phase_of_host>& below(lock_mode mode) { return below_[static_cast<std::size_t>(mode)]; }
    grant& above(lock_mode mode) { return above_[static_cast<std::size_t>(mode)]; }
    bool try_change_phase();
    bool follow_parent();
    bool follow_parent_in(lock_mode mode);
    bool give_back_if_idle();
    void check_parent();

    lock_mailbox& mail_;
    int parent_;
    phase_lock lock_;
    std::atomic<std::uint64_t>& broken_by_;
    std::array<claim_table<phase_of_host>, 2> below_;
    std::array<grant, 2> above_;
    std::int64_t idle_at_ns_ = 0;  // Unless a rank leaves before. Zero while the next to leave is to say so.
    bool has_given_back_ = false;
    bool is_watching_ = false;
};

}  // namespace farside
