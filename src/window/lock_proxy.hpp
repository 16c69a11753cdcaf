#pragma once

#include "engine/region_set.hpp"
#include "window/claim_table.hpp"
#include "window/rank_lock.hpp"

namespace farside {

// Stands in for remote ranks at this rank's own lock, among the neighbours that take it directly. All of it
// needs the mailbox's guard.
class lock_proxy {
public:
    // The bits of words::remote_interest. A neighbour nudges the owner when it unlocks while the first is
    // set, and when it begins to wait while the second is.
    static constexpr std::uint64_t remote_waiters = 1;
    static constexpr std::uint64_t remote_holders = 2;

    lock_proxy(const region_set& regions, lock_mailbox& mail);

    lock_message read(const lock_message& report);
    void settle();
    void check_peers();

private:
    struct own_lock {
        using attempt = rank_lock::attempt;

        attempt start(int rank, lock_mode mode) const { return {{words, rank}, mode}; }
        void release(int rank, lock_mode mode) const { rank_lock{words, rank}.unlock(mode); }
        void downgrade(int rank) const { rank_lock{words, rank}.downgrade(); }
        bool is_wanted() const { return rank_lock{words, 0}.is_wanted(); }

        std::atomic<std::uint64_t>* words;
    };

    bool is_contended() const {
        return claims_.has_waiters() || (claims_.has_holders() && lock_.is_wanted());
    }

    const region_set& regions_;
    lock_mailbox& mail_;
    own_lock lock_;
    claim_table<own_lock> claims_;
};

}  // namespace farside
