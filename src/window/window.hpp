#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/region_set.hpp"
#include "window/barrier.hpp"
#include "window/locks.hpp"
#include "window/tallies.hpp"

namespace farside {

// Regions, and the epochs that say when they may be used. A call that is misused throws and changes nothing.
// One that closes an epoch does so also if it then throws for a refusal or a loss.
class window {
public:
    window(const std::shared_ptr<directory>& others, region_request request);
    window(const window&) = delete;
    window& operator=(const window&) = delete;
    ~window();

    region_set& regions() { return regions_; }
    const region_set& regions() const { return regions_; }
    int size() const { return regions_.size(); }
    bool is_strong() const { return regions_.is_strong(); }
    void check_rank(int rank) const {
        if (!has_rank(rank)) [[unlikely]] {
            fail_rank(rank);
        }
    }

    // Transfers (window.cpp).

    // Whether the rank exists and an access epoch to it is open.
    [[gnu::always_inline]] bool is_open_to(int rank) const {
        if (static_cast<unsigned>(rank) < ranks_open_.get()) [[likely]] {
            return true;
        }
        return has_rank(rank) && state_of(rank).access.get() != access::closed;
    }
    const target& checked_target(int rank) {
        if (!is_open_to(rank)) [[unlikely]] {
            fail_closed(rank);
        }
        return regions_.reach(rank);
    }

    // Every transfer is reported to one of these, once it has been made.
    [[gnu::always_inline]] void note_inline(action what) {
        if (what.writes()) {
            since_flush_.set(activity::stores);
        } else if (since_flush_.get() == activity::none) {
            since_flush_.set(after_loads_);
        }
    }
    void note(int rank, std::uint64_t offset, action what, const pending& operation) {
        if (operation.via == nullptr) return note_inline(what);
        regions_.note_requested(rank, offset);
        note_staged();
    }
    [[gnu::always_inline]] void note_staged() {
        note_inline(get_action);  // The target's core does the stores.
        has_staged_.set(true);
    }

    // Passive target (passive.cpp). An unchecked lock opens an epoch without taking the lock.

    void lock(int rank, lock_mode mode, bool unchecked);
    void unlock(int rank);
    void lock_all(bool unchecked);
    void unlock_all();
    void flush(int rank);
    void flush_all();
    void flush_local(int rank);
    void flush_local_all();
    void sync();

    // These do the whole call if it involves no request, no wait and no other thread, and otherwise nothing.
    [[gnu::always_inline]] bool try_lock(int rank, lock_mode mode) {
        if (!has_rank(rank) || epoch_ != epoch::none || callers_are_concurrent.get()) return false;
        if (!is_on_one_host_ || !locks_.try_lock(rank, mode)) return false;
        open_locked(rank, access_under(mode));
        farside::fence(std::memory_order_acquire);  // As in lock().
        return true;
    }
    [[gnu::always_inline]] bool try_unlock(int rank) {
        if (!has_rank(rank) || regions_.uses_requests() || callers_are_concurrent.get()) return false;
        const access held = state_of(rank).access.get();
        if ((held != access::shared && held != access::exclusive) || !progress::count_down()) return false;
        close_locked(rank);
        locks_.unlock_quickly(rank, mode_of(held));
        return true;
    }
    [[gnu::always_inline]] bool try_flush(int rank) { return has_rank(rank) && try_flush_all(); }
    [[gnu::always_inline]] bool try_flush_all() {
        if (regions_.uses_requests() || !is_passive_.get() || !progress::count_down()) return false;
        publish_stores();
        return true;
    }
    [[gnu::always_inline]] bool try_flush_local(int rank) { return has_rank(rank) && try_flush_local_all(); }
    [[gnu::always_inline]] bool try_flush_local_all() {
        return !has_staged_.get() && is_passive_.get() && progress::count_down();
    }

    // Active target (active.cpp). The collective calls take this rank's failure, so that all ranks throw.

    void check_no_open_epoch() const;  // Other than a fence's. Both collective calls need this.
    void fence(bool opens_epoch, std::optional<error> failure);
    void post(const std::vector<int>& origins);
    void start(const std::vector<int>& targets);
    void complete();
    void wait();
    bool test();

    // Completes every rank's operations, after which the window may be destroyed. Returns whether any rank
    // has raised its flag.
    bool synchronize(std::optional<error> failure, bool flag = false);

    // Notified access (notifications.cpp).
    tallies::fresh_set prepare_tallies(std::int64_t count) const { return tallies_.prepare(count); }
    void replace_tallies(tallies::fresh_set fresh, std::optional<error> failure);  // Collective.
    std::uint32_t tally_count_at(int rank);
    // The first comes before the transfer, and throws what is wrong. The second takes what that has returned.
    tally* prepare_to_notify(int rank, int index);
    void notify(int rank, int index, tally* mapped);
    tally& poll_tally(int index);
    std::uint64_t await_tally(int index, std::uint64_t threshold);

private:
    enum class epoch : std::uint8_t { none, fence, start, lock, lock_all };
    enum class access : std::uint8_t { closed, unchecked, shared, exclusive, started };
    enum class activity : std::uint8_t { none, loads, stores };

    struct rank_state {
        relaxed<window::access> access;
        // They may wrap, since neither side can be more than one epoch ahead.
        std::uint8_t posts = 0;   // Made to it.
        std::uint8_t starts = 0;  // Made at it.
    };

    bool has_rank(int rank) const { return static_cast<unsigned>(rank) < static_cast<unsigned>(size()); }
    rank_state& state_of(int rank) const { return states_[static_cast<std::size_t>(rank)]; }
    static access access_under(lock_mode mode) {
        return mode == lock_mode::exclusive ? access::exclusive : access::shared;
    }
    static lock_mode mode_of(access held) {
        return held == access::exclusive ? lock_mode::exclusive : lock_mode::shared;
    }

    void open_locked(int rank, access held) {
        state_of(rank).access.set(held);
        ++locks_held_;
        enter(epoch::lock);
    }
    void close_locked(int rank) {
        state_of(rank).access.set(access::closed);
        if (--locks_held_ == 0) enter(epoch::none);
    }

    // A store may wait in this core's buffer while later loads go ahead, so G1 takes a full fence. It pairs
    // with the flush or sync of a rank that stores the other way; without both, each could read old data.
    // Loads alone leave nothing to wait for. With no operation at all, the program wants the fence itself.
    [[gnu::always_inline]] void publish_stores() {
        const bool only_loads = since_flush_.get() == activity::loads;
        since_flush_.set(activity::none);
        if (only_loads) return farside::fence(std::memory_order_acq_rel);
        farside::fence(std::memory_order_seq_cst);
    }

    void enter(epoch kind) {
        epoch_ = kind;
        is_passive_.set(kind == epoch::lock || kind == epoch::lock_all);
        ranks_open_.set(kind == epoch::fence || kind == epoch::lock_all ? static_cast<unsigned>(size()) : 0);
    }
    // A fence opens an epoch only if transfers follow, so until then any other epoch may take its place.
    void check_no_access_epoch() const {
        if (epoch_ > epoch::fence || (epoch_ == epoch::fence && since_flush_.get() != activity::none)) {
            [[unlikely]] { fail_in_epoch(); }
        }
    }
    void check_passive() const {
        if (!is_passive_.get()) [[unlikely]] {
            fail_not_passive();
        }
    }
    [[noreturn, gnu::cold, gnu::noinline]] void fail_in_epoch() const;
    [[noreturn, gnu::cold, gnu::noinline]] static void fail_not_passive();
    [[noreturn, gnu::cold, gnu::noinline]] void fail_rank(int rank) const;
    [[noreturn, gnu::cold, gnu::noinline]] void fail_closed(int rank) const;

    void complete_requests_locally();
    void dispatch_staged();
    void prepare_to_signal(std::optional<error>& failure);
    // A rank that has just waited for a request has served the others meanwhile.
    void pass_time(bool has_waited = false) {
        if (!progress::count_down()) [[unlikely]] {
            progress_.pass_time();
        }
        if (!has_waited && regions_.uses_requests()) progress_.serve();
    }
    void check_can_tell_others(const error& failure);
    bool all_have_completed();
    int awaited_origin() const;  // Negative if there is none.
    void check_awaited_origin();

    relaxed<unsigned> ranks_open_;  // All of them, or none if they are opened one by one.
    relaxed<bool> is_passive_;
    relaxed<bool> has_staged_;
    relaxed<activity> since_flush_;
    // Threads could lose each other's updates of since_flush_, so for them every flush fences.
    activity after_loads_;
    sparse_array<rank_state> states_;
    lock_mailbox lock_mail_;
    region_set regions_;
    progress& progress_;
    bool is_on_one_host_ = !regions_.has_remote_ranks();

    mutable caller_lock epoch_guard_;
    epoch epoch_ = epoch::none;
    locks locks_{regions_, lock_mail_};
    bool holds_lock_all_ = false;  // As against an unchecked epoch.
    barrier barrier_{regions_, progress_};
    tallies tallies_{regions_};
    int locks_held_ = 0;
    std::vector<int> started_;
    bool is_exposed_ = false;
    std::vector<int> awaited_;  // Origins of the exposure epoch that have yet to complete.
    long_wait exposure_wait_;
};

}  // namespace farside
