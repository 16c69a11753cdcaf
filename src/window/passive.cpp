// Locks and flushes.
#include "window/window.hpp"
#include "window/word_service.hpp"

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
        if (!unchecked) take_lock(rank, mode);
    } catch (const std::exception&) {
        const std::lock_guard guard{epoch_guard_};
        close_locked(rank);
        throw;
    }
    // Pairs with the release in execute(): a rank that locks itself sees what its agent has stored.
    farside::fence(std::memory_order_acquire);
}

void window::take_lock(int rank, lock_mode mode) {
    deferred_lock::obtain();
    if (regions_[rank].is_remote()) {
        network_region& region = *regions_.reach(rank).remote;
        deferred_lock::remember(region);
        const service asked = mode == lock_mode::exclusive ? service::lock_exclusive : service::lock_shared;
        return region.enter(selector_for(asked, regions_.rank()), gate::asking::soon);
    }
    if (mode == lock_mode::exclusive && is_on_one_host_ && !blanket_of(regions_).is_retired()) {
        blanket_of(regions_).start_retiring();
        await_lock(regions_, rank, [&] { return blanket_of(regions_).is_retired(); });
    }
    const epoch_lock wanted = lock_of(regions_, rank);
    if (wanted.try_lock(mode)) return;
    const std::uint64_t ticket = wanted.take_ticket();
    bool is_first = false;
    await_lock(regions_, rank, [&] { return wanted.try_claim(ticket, mode, is_first); });
}

void window::unlock(int rank) {
    check_rank(rank);
    const access held = state_of(rank).access.get();
    if (held == access::closed || held == access::started) {
        fail(errc::epoch, "this process has not locked rank {}. Call MPI_Win_lock first.", rank);
    }
    const target& locked = regions_[rank];
    const bool has_waited =
        held == access::unchecked ? locked.complete() : give_up_lock(locked, mode_of(held));
    if (held == access::unchecked) farside::fence(std::memory_order_seq_cst);  // As in publish_stores().
    {
        const std::lock_guard guard{epoch_guard_};
        close_locked(rank);
    }
    pass_time(has_waited);
    locked.check();
}

// Completes the operations under it. Returns whether that took a wait.
bool window::give_up_lock(const target& locked, lock_mode mode) {
    if (locked.is_remote()) {
        const service asked =
            mode == lock_mode::exclusive ? service::unlock_exclusive : service::unlock_shared;
        const bool has_waited =
            locked.remote->leave(selector_for(asked, regions_.rank())) && locked.complete();
        report_any_loss(regions_, *locked.remote);
        deferred_lock::forget(*locked.remote);
        return has_waited;
    }
    const bool has_waited = locked.complete();
    farside::fence(std::memory_order_release);  // Pairs with the acquire in execute().
    epoch_lock{&locked.words[words::lock], regions_.rank()}.unlock(mode);
    return has_waited;
}

void window::lock_all(bool unchecked) {
    {
        const std::lock_guard guard{epoch_guard_};
        check_no_access_epoch();
        enter(epoch::lock_all);
    }
    try {
        if (!unchecked) {
            deferred_lock::obtain();
            shares_.take();
        }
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
    shares_.give_up();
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
