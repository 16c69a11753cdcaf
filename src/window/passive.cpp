// Locks and flushes.
#include "window/window.hpp"

namespace farside {

void window::lock(int rank, lock_mode mode, bool unchecked) {
    check_rank(rank);
    {
        const std::lock_guard guard{epoch_guard_};
        if (epoch_ != epoch::lock) check_no_access_epoch();
        if (state_of(rank).access.get() != access::closed) {
            fail(errc::epoch, "this process has already locked rank {}. Call MPI_Win_unlock first.", rank);
        }
        open_locked(rank, unchecked ? access::unchecked : access_under(mode));
    }
    try {
        if (!unchecked) locks_.lock(rank, mode);
    } catch (const std::exception&) {
        const std::lock_guard guard{epoch_guard_};
        close_locked(rank);
        throw;
    }
    // Pairs with the release in execute(): a rank that locks itself sees what its agent has stored.
    farside::fence(std::memory_order_acquire);
}

void window::unlock(int rank) {
    check_rank(rank);
    const access held = state_of(rank).access.get();
    if (held == access::closed || held == access::started) {
        fail(errc::epoch, "this process has not locked rank {}. Call MPI_Win_lock first.", rank);
    }
    const target& locked = regions_[rank];
    bool has_waited = false;
    std::optional<error> failure;
    attempt(failure, [&] {
        has_waited = held == access::unchecked ? locked.complete() : locks_.unlock(rank, mode_of(held));
    });
    if (held == access::unchecked) farside::fence(std::memory_order_seq_cst);  // As in publish_stores().
    {
        const std::lock_guard guard{epoch_guard_};
        close_locked(rank);
    }
    pass_time(has_waited);
    if (failure) throw error{*failure};
    locked.check();
}

void window::lock_all(bool unchecked) {
    {
        const std::lock_guard guard{epoch_guard_};
        check_no_access_epoch();
        enter(epoch::lock_all);
    }
    try {
        if (!unchecked) locks_.lock_all();
        holds_lock_all_ = !unchecked;
    } catch (const std::exception&) {
        const std::lock_guard guard{epoch_guard_};
        enter(epoch::none);
        throw;
    }
    farside::fence(std::memory_order_acquire);  // As in lock().
}

void window::unlock_all() {
    {
        const std::lock_guard guard{epoch_guard_};
        if (epoch_ != epoch::lock_all) {
            fail(errc::epoch, "no epoch of MPI_Win_lock_all is open. Call MPI_Win_lock_all first.");
        }
        enter(epoch::none);
    }
    regions_.complete();
    // As in publish_stores(). Leaving the phase is a full fence too.
    std::exchange(holds_lock_all_, false) ? locks_.unlock_all() : farside::fence(std::memory_order_seq_cst);
    pass_time();
    regions_.check();
}

void window::flush(int rank) {
    check_rank(rank);
    check_passive();
    const target& flushed = regions_[rank];
    const bool has_waited = flushed.complete();
    publish_stores();
    pass_time(has_waited);
    flushed.check();
}

void window::flush_all() {
    check_passive();
    regions_.complete();
    publish_stores();
    pass_time();
    regions_.check();
}

void window::flush_local(int rank) {
    check_rank(rank);
    check_passive();
    regions_[rank].complete_locally();
    pass_time();
    regions_[rank].check();
}

void window::flush_local_all() {
    check_passive();
    complete_requests_locally();
    pass_time();
    regions_.check();
}

void window::sync() {
    // A program that loops on sync may be waiting for the answer to a put that it never flushed.
    if (has_staged_.get()) complete_requests_locally();
    pass_time();
    // Orders the caller's loads and stores with operations on its window, as in publish_stores().
    farside::fence(std::memory_order_seq_cst);
}

}  // namespace farside
