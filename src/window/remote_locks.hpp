#pragma once

#include <map>

#include "engine/region_set.hpp"
#include "window/grant.hpp"

namespace farside {

// The locks that this rank takes on other hosts. It keeps a grant after the unlock, so that locking again
// costs no round trip, and gives that back when the owner recalls it, with no help from the program. The
// owner is told of each use, along with its operations, and so knows whether a rank that it loses was inside
// an epoch.
class remote_locks {
public:
    class attempt;

    remote_locks(region_set& regions, lock_mailbox& mail) : regions_{regions}, mail_{mail} {}

    // Completes the operations under the lock, and returns whether that took a wait. If some are lost, the
    // lock stays held, and those who wait for it are told. Throws if the owner had taken it away.
    bool unlock(int rank);

    // From the owner. It needs the mailbox's guard, and returns the answer.
    lock_message hear(const lock_message& news);

private:
    struct remote_lock {
        grant claim;
        std::int64_t requested_ns = 0;
        std::optional<lock_mode> use;      // From the request to the end of the unlock.
        requester::mentioned news_of_use;  // Only the thread that has the lock touches it.
        bool is_ending = false;            // Its operations may still be on their way.
        bool is_spoilt = false;            // Some have been lost.
        bool was_used_again = false;
        // A recall costs more than keeping saves. So after one that finds a grant unused, so many are not
        // kept.
        std::uint8_t to_give_back = 0;
        std::uint8_t given_back_last = 0;
    };

    void answer_recall(int rank, remote_lock& wanted);

    region_set& regions_;
    lock_mailbox& mail_;
    std::map<int, remote_lock> locks_;
};

// One request for such a lock. Making it takes a round trip, unless the lock was kept.
class remote_locks::attempt {
public:
    attempt(remote_locks& all, int rank, lock_mode mode);

    // Returns whether the lock is held.
    bool advance() const { return is_kept_ || wanted_->claim.is_held(); }
    // The rank that will never give it up, or negative.
    int culprit() const;
    // For a long wait. It throws if the owner is lost, and makes up for a message that the owner cannot send.
    void ask_again();
    void give_up();

private:
    void ask(lock_message request);

    remote_locks& all_;
    int rank_;
    requester& home_;
    remote_lock* wanted_ = nullptr;
    bool is_kept_ = false;
};

}  // namespace farside
