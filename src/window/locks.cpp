#include "window/locks.hpp"

#include "window/lock_service.hpp"
#include "window/lock_waits.hpp"
#include "window/word_service.hpp"

namespace farside {

// Each of these three is one request. It has advance(), which returns whether it is granted; check(), which
// throws now and then in a wait that cannot end; and give_up(), for after that.

class locks::phase_wait {
public:
    // `rank` is the one whose lock it is for, or negative.
    phase_wait(locks& all, lock_mode mode, int rank)
        : all_{all}, mode_{mode}, rank_{rank}, attempt_{all.phases_, mode, manner_for(all.phases_, mode)} {}

    bool advance() {
        if (attempt_.advance()) return true;
        if (!all_.service_)
            return attempt_.has_reserved() && all_.phases_.try_change_to(mode_) && attempt_.advance();
        if (attempt_.has_reserved() && !std::exchange(has_nudged_, true)) all_.nudge_leader();
        all_.mail_.send_delayed();
        return false;
    }
    void check() const {
        const phase_lock& phases = all_.phases_;
        if (all_.service_) {
            all_.regions_.neighbours().front().check_is_there();
        } else {
            phases.forget_dead_waiters();
            phases.reopen_if_unwanted();
        }
        if (!attempt_.has_reserved()) return;  // It waits for no holder.
        check_unbroken(all_.regions_, words::rank_in(phases.leaders_word(words::phase_broken_by).load()));
        if (phases.current() != other_than(mode_)) return;
        phases.for_each_rank_in(other_than(mode_), [](const neighbour& holder) { holder.check_is_there(); });
    }
    void give_up() const {
        if (attempt_.has_reserved()) all_.leave_phase(mode_);
        if (!all_.service_) all_.phases_.reopen_if_unwanted();
    }
    hold_up cause() const { return lock_hold_up(all_.regions_, rank_); }

private:
    // With threads, the stay that is under way may be another's, and they could overlap for ever.
    static phase_lock::attempt::manner manner_for(const phase_lock& phases, lock_mode mode) {
        using enum phase_lock::attempt::manner;
        return phases.is_present(mode) && !callers_are_concurrent.get() ? passes : defers;
    }

    locks& all_;
    lock_mode mode_;
    int rank_;
    phase_lock::attempt attempt_;
    bool has_nudged_ = false;
};

class locks::neighbour_wait {
public:
    neighbour_wait(locks& all, int rank, lock_mode mode)
        : all_{all},
          rank_{rank},
          broken_by_{all.regions_[rank].words[words::lock_broken_by]},
          attempt_{all.lock_of(rank), mode} {}

    bool advance() {
        if (attempt_.advance()) return true;
        if (!all_.service_) return false;
        if (attempt_.shows_in_lock() && !std::exchange(has_nudged_, true)) {
            all_.nudge_owner_if(rank_, lock_proxy::remote_holders);
        }
        all_.mail_.send_delayed();
        return false;
    }
    void check() const {
        check_unbroken(all_.regions_, words::rank_in(broken_by_.load()));
        check_unbroken(all_.regions_, dead_claimant(all_.regions_));
        // Only its owner can give the lock up for a remote rank.
        if (all_.regions_[rank_].words[words::remote_interest].load() != 0)
            all_.regions_.members().check_is_there(rank_);
    }
    // Its place in the queue will never move on, and those behind it must hear of that.
    void give_up() const {
        std::uint64_t none = 0;
        broken_by_.compare_exchange_strong(none, words::naming(all_.regions_.rank()));
    }
    hold_up cause() const { return lock_hold_up(all_.regions_, rank_); }

private:
    locks& all_;
    int rank_;
    std::atomic<std::uint64_t>& broken_by_;
    rank_lock::attempt attempt_;
    bool has_nudged_ = false;
};

class locks::remote_wait {
public:
    remote_wait(locks& all, int rank, lock_mode mode)
        : regions_{all.regions_},
          mail_{all.mail_},
          rank_{rank},
          attempt_{all.service_->taken(), rank, mode} {}

    bool advance() const {
        if (attempt_.advance()) return true;
        mail_.send_delayed();
        regions_[rank_].remote->home().check();
        check_unbroken(regions_, attempt_.culprit());
        return false;
    }
    void check() { attempt_.ask_again(); }
    void give_up() { attempt_.give_up(); }
    hold_up cause() const { return lock_hold_up(regions_, rank_); }

private:
    region_set& regions_;
    lock_mailbox& mail_;
    int rank_;
    remote_locks::attempt attempt_;
};

locks::locks(region_set& regions, lock_mailbox& mail)
    : regions_{regions},
      phases_{regions, words::presence},
      engagements_{regions.own().words[words::engagements]},
      mail_{mail} {
    if (regions.has_remote_ranks()) service_ = std::make_unique<lock_service>(regions, mail);
}

locks::~locks() = default;

void locks::lock(int rank, lock_mode mode) try {
    ++engagements_;
    const bool is_remote = regions_[rank].is_remote();
    if (mode == lock_mode::exclusive) {
        is_remote ? lock_exclusively<remote_wait>(rank) : lock_exclusively<neighbour_wait>(rank);
        --engagements_;  // Its presence in the phase says as much.
    } else if (is_remote) {
        await_lock(remote_wait{*this, rank, mode});
    } else {
        await_lock(neighbour_wait{*this, rank, mode});
    }
} catch (const std::exception&) {
    --engagements_;
    throw;
}

// A writer needs two things, and must not keep one for ever while it waits for the other: a rank that the one
// keeps out may be what the other's holder is waiting for. So it lets go after a time that doubles, until
// that outlasts any holder.
template <class RankWait>
void locks::lock_exclusively(int rank) {
    constexpr lock_mode mode = lock_mode::exclusive;
    await_lock(phase_wait{*this, mode, rank});
    for (std::int64_t patience_ns = 2'000'000;; patience_ns *= 2) {
        const auto has_both = [&](auto start_wait, auto let_go) {
            return await_lock_or_let_go(start_wait, patience_ns, let_go);
        };
        if (has_both(
                [&] {
                    return RankWait{*this, rank, mode};
                },
                [&] { leave_phase(mode); }) ||
            has_both(
                [&] {
                    return phase_wait{*this, mode, rank};
                },
                [&] { unlock_rank(rank, mode); })) {
            return;
        }
    }
}

void locks::lock_all() { await_lock(phase_wait{*this, lock_mode::shared, -1}); }

bool locks::unlock(int rank, lock_mode mode) {
    std::optional<error> failure;
    bool has_waited = false;
    attempt(failure, [&] { has_waited = unlock_rank(rank, mode); });
    const target& locked = regions_[rank];
    if (mode == lock_mode::exclusive) {
        locked.is_remote() && locked.remote->has_lost() ? spoil_phase() : leave_phase(mode);
    } else {
        --engagements_;
    }
    if (failure) throw error{*failure};
    return has_waited;
}

bool locks::unlock_rank(int rank, lock_mode mode) {
    const target& locked = regions_[rank];
    if (locked.is_remote()) return service_->taken().unlock(rank);
    const bool has_waited = locked.complete();
    fence(std::memory_order_release);  // Pairs with the acquire in execute().
    lock_of(rank).unlock(mode);
    if (service_) nudge_owner_if(rank, lock_proxy::remote_waiters);
    return has_waited;
}

void locks::unlock_all() {
    bool has_lost = false;
    regions_.for_each_remote([&](const network_region& each) { has_lost |= each.has_lost(); });
    has_lost ? spoil_phase() : leave_phase(lock_mode::shared);
}

void locks::leave_phase(lock_mode mode) {
    phases_.leave(mode);
    if (!service_) return;
    // Both loads pair with a store of the leader's, after which it looks who is in the phase.
    std::atomic<std::uint64_t>& watch = phases_.leaders_word(words::idle_watch);
    if ((watch.load() != 0 && watch.exchange(0) == phase_relay::awaits_leaver) || phases_.is_closing())
        nudge_leader();
}

void locks::spoil_phase() {
    phases_.leaders_word(words::phase_broken_by).store(words::naming(regions_.rank()));
}

void locks::nudge_leader() { mail_.nudge(regions_.neighbours().front().rank, lock_message::subject::phase); }

// The load pairs with the store in lock_proxy::settle().
void locks::nudge_owner_if(int rank, std::uint64_t interest) {
    if ((regions_[rank].words[words::remote_interest].load() & interest) == 0) return;
    mail_.nudge(rank, lock_message::subject::rank);
}

bool locks::is_wanted(int rank, lock_mode mode) {
    return rank_lock::is_wanted(read_word(regions_, rank, words::lock)) ||
           (mode == lock_mode::exclusive && phases_.is_closing());
}

}  // namespace farside
