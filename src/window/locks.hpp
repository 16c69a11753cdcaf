#pragma once

#include <memory>

#include "window/lock_mailbox.hpp"
#include "window/phase_lock.hpp"
#include "window/rank_lock.hpp"

namespace farside {

class lock_service;

// The locks of a window, as this rank's callers take them. Each is held when its call returns. A shared lock
// is the target's rank_lock, lock_all is the shared phase, and an exclusive lock is the rank_lock and the
// exclusive phase. A wait throws if a rank that it depends on is lost.
class locks {
public:
    locks(region_set& regions, lock_mailbox& mail);
    locks(const locks&) = delete;
    locks& operator=(const locks&) = delete;
    ~locks();

    // For a window on one host, and a rank with one caller. The first needs it to hold no other lock.
    [[gnu::always_inline]] bool try_lock(int rank, lock_mode mode) {
        if (mode == lock_mode::shared) {
            engagements_.store(1, std::memory_order_relaxed);
            if (lock_of(rank).try_lock(mode)) [[likely]] {
                return true;
            }
            engagements_.store(0, std::memory_order_relaxed);
            return false;
        }
        phases_.announce_writer();
        if (lock_of(rank).try_lock(mode)) [[likely]] {
            if (phases_.is_open(mode)) [[likely]] {
                return true;
            }
            lock_of(rank).unlock(mode);
        }
        phases_.retract_writer();
        return false;
    }
    [[gnu::always_inline]] void unlock_quickly(int rank, lock_mode mode) {
        lock_of(rank).unlock(mode);
        if (mode == lock_mode::exclusive) return phases_.retract_writer();
        engagements_.store(engagements_.load(std::memory_order_relaxed) - 1, std::memory_order_relaxed);
    }

    void lock(int rank, lock_mode mode);
    void lock_all();
    // The first completes the operations under the lock, and returns whether that took a wait. For the second
    // they must be complete. A lock whose data did not arrive stays held, and those who wait for it are told.
    bool unlock(int rank, lock_mode mode);
    void unlock_all();

    // Whether another rank waits for a lock that this one holds.
    bool is_wanted(int rank, lock_mode mode);
    bool is_lock_all_wanted() const { return phases_.is_closing(); }

private:
    class phase_wait;
    class neighbour_wait;
    class remote_wait;

    rank_lock lock_of(int rank) const { return {regions_[rank].words, regions_.rank()}; }
    template <class RankWait>
    void lock_exclusively(int rank);
    bool unlock_rank(int rank, lock_mode mode);
    void leave_phase(lock_mode mode);
    void spoil_phase();
    void nudge_leader();
    void nudge_owner_if(int rank, std::uint64_t interest);

    region_set& regions_;
    phase_lock phases_;
    std::atomic<std::uint64_t>& engagements_;  // So that a rank that dies with none is not blamed for a wait.
    lock_mailbox& mail_;
    std::unique_ptr<lock_service> service_;  // If the window spans hosts.
};

}  // namespace farside
