#pragma once

#include <array>
#include <list>
#include <map>
#include <optional>
#include <set>

#include "window/lock_mailbox.hpp"
#include "window/words.hpp"

namespace farside {

// The claims of remote ranks on one lock, at its owner, who takes the lock and gives it up on their behalf. A
// waiter stays here until it is told, and so does not poll. All of it needs the mailbox's guard.
//
// `Lock` has start(rank, mode), which returns an attempt; release(rank, mode); and is_wanted().
template <class Lock>
class claim_table {
public:
    using kind = lock_message::kind;

    claim_table(Lock lock, lock_message::subject of, lock_mailbox& mail,
                std::atomic<std::uint64_t>& broken_by)
        : lock_{lock}, of_{of}, mail_{mail}, broken_by_{broken_by} {}

    bool has_waiters() const { return !waiters_[0].empty() || !waiters_[1].empty(); }
    bool has_holders() const { return holder_count_ > 0; }
    int any_holder() const {
        for (const auto& [rank, each] : claims_) {
            if (each.is_held()) return rank;
        }
        return -1;
    }

    // Takes in a message from an origin, and returns the answer. settle() must follow.
    lock_message read(const lock_message& report) {
        const auto rank = static_cast<int>(report.sender);
        claim& own = claims_[rank];
        if (report.what == kind::spoilt) broken_by_.store(words::naming(report.culprit));
        // A release is a claim's last word, so it counts whenever it comes.
        if (report.what == kind::released && report.claim == own.number && own.is_held()) release(rank, own);
        if (report.sequence > own.sequence) {
            own.sequence = report.sequence;
            report.claim == own.number ? update(rank, own, report) : replace(rank, own, report);
        }
        return report.claim == own.number ? standing_of(own) : lock_message{};
    }

    // Grants what can be granted, and recalls what another rank wants.
    void settle() {
        for (std::list<int>& queue : waiters_) {
            // Those behind the first wait for the same.
            while (!queue.empty() && claims_.at(queue.front()).attempt->advance()) {
                const int rank = queue.front();
                queue.pop_front();
                grant(rank, claims_.at(rank));
                tell(rank);
            }
        }
        if (unrecalled_.empty() || !lock_.is_wanted()) return;
        for (const int rank : std::exchange(unrecalled_, {})) {
            claims_.at(rank).stands = kind::recalled;
            tell(rank);
        }
    }

    // For a long wait. A lost holder that had unlocked loses the lock, and any other breaks it. One that
    // cannot send its release gives it as the answer to a repeated recall.
    void check_holders() {
        for (auto& [rank, each] : claims_) {
            if (each.stands == kind::recalled) mail_.read_last_answer(rank);
            if (each.stands == kind::recalled) tell(rank);
            if (!each.is_held() || !mail_.has_lost(rank)) continue;
            if (!each.is_kept) {
                broken_by_.store(words::naming(rank));
            } else if (now_ns() - each.requested_ns > 2 * lease_ns()) {
                release(rank, each);
                each.stands = kind::refused;
            }
        }
    }

    // They keep their places unless the lock can drop an attempt. A ticket cannot be given back.
    void refuse_waiters_if_broken() {
        if (broken_by_.load() == 0) return;
        for (std::list<int>& queue : waiters_) {
            for (const int rank : queue) {
                if (std::exchange(claims_.at(rank).stands, kind::refused) != kind::refused) tell(rank);
            }
            if constexpr (requires(typename Lock::attempt each) { each.abandon(); }) {
                for (const int rank : std::exchange(queue, {}))
                    std::exchange(claims_.at(rank).attempt, {})->abandon();
            }
        }
    }

private:
    struct claim {
        bool is_held() const { return stands == kind::granted || stands == kind::recalled; }

        std::uint64_t number = 0;
        std::uint64_t sequence = 0;  // It outlasts the claim, so that a late copy of the request is ignored.
        std::int64_t requested_ns = 0;
        std::optional<typename Lock::attempt> attempt;  // While it waits.
        kind stands = kind::none;
        lock_mode mode{};
        bool is_kept = false;
    };

    void update(int rank, claim& own, const lock_message& report) {
        if (!own.is_held()) {
            // The rank was given up for lost, and has used the lock all the same.
            if (!own.attempt && own.stands == kind::refused && report.what == kind::in_use) {
                broken_by_.store(words::naming(rank));
            }
            return;
        }
        own.is_kept = report.what == kind::kept;
        if constexpr (requires { lock_.downgrade(rank); }) {
            if (own.mode == lock_mode::exclusive && report.mode == lock_mode::shared) {
                lock_.downgrade(rank);
                own.mode = lock_mode::shared;
            }
        }
    }

    // A new request ends the claim before it, whose release may be on its way by another rail.
    void replace(int rank, claim& own, const lock_message& request) {
        if (own.is_held()) release(rank, own);
        own.number = request.claim;
        // The origin has given up its wait, and a place in the queue cannot change its mode.
        if (own.attempt) {
            broken_by_.store(words::naming(rank));
            own.stands = kind::refused;
            return;
        }
        own.stands = kind::none;
        if (request.what != kind::requested) return;
        own.mode = request.mode;
        own.requested_ns = now_ns();
        if (!own.attempt.emplace(lock_.start(rank, own.mode)).advance()) {
            return waiters_[static_cast<std::size_t>(own.mode)].push_back(rank);
        }
        grant(rank, own);
        if (request.awaits_answer == 0) tell(rank);
    }

    void grant(int rank, claim& own) {
        own.attempt.reset();
        own.is_kept = false;
        ++holder_count_;
        // One that was refused may have stopped waiting, and will then not release it.
        const bool is_needed_back = own.stands == kind::refused || lock_.is_wanted();
        own.stands = is_needed_back ? kind::recalled : kind::granted;
        if (!is_needed_back) unrecalled_.insert(rank);
    }

    void release(int rank, claim& own) {
        lock_.release(rank, own.mode);
        own.stands = kind::none;
        unrecalled_.erase(rank);
        --holder_count_;
    }

    lock_message standing_of(const claim& own) const {
        return {.of = of_,
                .what = own.stands,
                .mode = own.mode,
                .culprit = words::rank_in(broken_by_.load()),
                .claim = own.number};
    }
    void tell(int rank) { mail_.post(rank, standing_of(claims_.at(rank))); }

    Lock lock_;
    lock_message::subject of_;
    lock_mailbox& mail_;
    std::atomic<std::uint64_t>& broken_by_;
    std::map<int, claim> claims_;
    std::array<std::list<int>, 2> waiters_;  // By mode, in order of arrival.
    std::set<int> unrecalled_;
    std::size_t holder_count_ = 0;
};

}  // namespace farside
