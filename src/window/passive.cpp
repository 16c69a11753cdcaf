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
    if (!unchecked) {
        if (mode == lock_mode::exclusive) blanket_of(regions_).retire(progress_);
        lock_of(regions_, rank).lock(mode, progress_);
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
    requester* requests = regions_.requests_to(rank);
    const bool has_waited = requests != nullptr && requests->complete();
    {
        const std::lock_guard guard{epoch_guard_};
        close_locked(rank);
    }
    if (held == access::unchecked) {
        farside::fence(std::memory_order_seq_cst);  // As in publish_stores().
    } else {
        farside::fence(std::memory_order_release);  // Pairs with the acquire in execute().
        lock_of(regions_, rank).unlock(mode_of(held));
    }
    pass_time(has_waited);
    check_refusals(rank);
}

void window::lock_all(bool unchecked) {
    {
        const std::lock_guard guard{epoch_guard_};
        check_no_access_epoch();
        enter(epoch::lock_all);
    }
    if (!unchecked) shares_.take();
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
    complete_requests();
    farside::fence(std::memory_order_seq_cst);  // As in publish_stores().
    shares_.give_up();
    pass_time();
    check_refusals();
}

void window::flush(int rank) {
    check_rank(rank);
    check_passive();
    requester* requests = regions_.requests_to(rank);
    const bool has_waited = requests != nullptr && requests->complete();
    publish_stores();
    pass_time(has_waited);
    check_refusals(rank);
}

void window::flush_all() {
    check_passive();
    complete_requests();
    publish_stores();
    pass_time();
    check_refusals();
}

void window::flush_local(int rank) {
    check_rank(rank);
    check_passive();
    requester* requests = regions_.requests_to(rank);
    if (requests != nullptr) requests->complete_locally();
    pass_time();
    check_refusals(rank);
}

void window::flush_local_all() {
    check_passive();
    complete_requests_locally();
    pass_time();
    check_refusals();
}

void window::sync() {
    // A program that loops on sync may be waiting for the answer to a put that it never flushed.
    if (has_staged_.get()) complete_requests_locally();
    pass_time();
    // Orders the caller's loads and stores with operations on its window, as in publish_stores().
    farside::fence(std::memory_order_seq_cst);
}

}  // namespace farside
