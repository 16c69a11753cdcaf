// The synchronization calls.
#include "mpi/entry_points.hpp"
#include "mpi/served_window.hpp"

namespace farside::mpi {
namespace {

void check_assertions(int given, int valid, const char* names) {
    if ((given & ~valid) != 0) [[unlikely]] {
        fail(errc::assertion, "the assertion is {:#x}. This call takes 0, or MPI_MODE_ {}.", given, names);
    }
}

bool is_unchecked(int assertions) {
    check_assertions(assertions, MPI_MODE_NOCHECK, "NOCHECK");
    return assertions != 0;
}

int fence(int assertions, MPI_Win win) {
    const auto body = [&](served_window& where) {
        where.core->fence((assertions & MPI_MODE_NOSUCCEED) == 0, own_failure(where, [&] {
            check_assertions(assertions, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED,
                             "NOSTORE, NOPUT, NOPRECEDE and NOSUCCEED");
            where.core->check_no_open_epoch();
        }));
    };
    return serve<"MPI_Win_fence">(win, body, assertions, win);
}

// Post and start ignore NOCHECK: counting always is right even when only one side gives it.

int post(MPI_Group origins, int assertions, MPI_Win win) {
    const auto body = [&](served_window& where) {
        check_assertions(assertions, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT, "NOCHECK, NOSTORE and NOPUT");
        where.members->translate(origins, where.post_ranks);
        where.core->post(where.post_ranks);
    };
    return serve<"MPI_Win_post">(win, body, origins, assertions, win);
}

int start(MPI_Group targets, int assertions, MPI_Win win) {
    const auto body = [&](served_window& where) {
        is_unchecked(assertions);
        where.members->translate(targets, where.start_ranks);
        where.core->start(where.start_ranks);
    };
    return serve<"MPI_Win_start">(win, body, targets, assertions, win);
}

int test(MPI_Win win, int* flag) {
    const auto body = [&](served_window& where) {
        int& answer = required(flag, "flag");
        answer = where.core->test() ? 1 : 0;
    };
    return serve<"MPI_Win_test">(win, body, win, flag);
}

int lock(int lock_type, int rank, int assertions, MPI_Win win) {
    const auto body = [&](served_window& where) {
        if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE) [[unlikely]] {
            fail(errc::lock_type, "the lock type is {}. Use MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE.", lock_type);
        }
        const bool unchecked = is_unchecked(assertions);
        if (rank == MPI_PROC_NULL) return;
        where.core->lock(rank, lock_type == MPI_LOCK_SHARED ? lock_mode::shared : lock_mode::exclusive, unchecked);
    };
    return serve<"MPI_Win_lock">(win, body, lock_type, rank, assertions, win);
}

int lock_all(int assertions, MPI_Win win) {
    return serve<"MPI_Win_lock_all">(
        win, [&](served_window& where) { where.core->lock_all(is_unchecked(assertions)); }, assertions, win);
}

template <call_name Name, void (window::*Call)(int)>
[[gnu::noinline]] int on_rank(int rank, MPI_Win win) {
    const auto body = [&](served_window& where) {
        if (rank != MPI_PROC_NULL) ((*where.core).*Call)(rank);
    };
    return serve<Name>(win, body, rank, win);
}

template <call_name Name, void (window::*Call)()>
[[gnu::noinline]] int on_window(MPI_Win win) {
    return serve<Name>(
        win, [](served_window& where) { ((*where.core).*Call)(); }, win);
}

int flush(int rank, MPI_Win win) {
    if (served_window* where = find_window(win); where != nullptr && where->core->try_flush(rank)) [[likely]] {
        return MPI_SUCCESS;
    }
    return on_rank<"MPI_Win_flush", &window::flush>(rank, win);
}

int flush_local(int rank, MPI_Win win) {
    if (served_window* where = find_window(win); where != nullptr && where->core->try_flush_local(rank)) [[likely]] {
        return MPI_SUCCESS;
    }
    return on_rank<"MPI_Win_flush_local", &window::flush_local>(rank, win);
}

int flush_all(MPI_Win win) {
    if (served_window* where = find_window(win); where != nullptr && where->core->try_flush_all()) [[likely]] {
        return MPI_SUCCESS;
    }
    return on_window<"MPI_Win_flush_all", &window::flush_all>(win);
}

int flush_local_all(MPI_Win win) {
    if (served_window* where = find_window(win); where != nullptr && where->core->try_flush_local_all()) [[likely]] {
        return MPI_SUCCESS;
    }
    return on_window<"MPI_Win_flush_local_all", &window::flush_local_all>(win);
}

}  // namespace

void add_epoch_calls(entry_points& calls) {
    calls.add("MPI_Win_fence", fence);
    calls.add("MPI_Win_post", post);
    calls.add("MPI_Win_start", start);
    calls.add("MPI_Win_complete", on_window<"MPI_Win_complete", &window::complete>);
    calls.add("MPI_Win_wait", on_window<"MPI_Win_wait", &window::wait>);
    calls.add("MPI_Win_test", test);
    calls.add("MPI_Win_lock", lock);
    calls.add("MPI_Win_unlock", on_rank<"MPI_Win_unlock", &window::unlock>);
    calls.add("MPI_Win_lock_all", lock_all);
    calls.add("MPI_Win_unlock_all", on_window<"MPI_Win_unlock_all", &window::unlock_all>);
    calls.add("MPI_Win_flush", flush);
    calls.add("MPI_Win_flush_all", flush_all);
    calls.add("MPI_Win_flush_local", flush_local);
    calls.add("MPI_Win_flush_local_all", flush_local_all);
    calls.add("MPI_Win_sync", on_window<"MPI_Win_sync", &window::sync>);
}

}  // namespace farside::mpi
