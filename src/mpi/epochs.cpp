// The synchronization calls.
#include "mpi/counted_calls.hpp"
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
                              check_assertions(
                                  assertions,
                                  MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED,
                                  "NOSTORE, NOPUT, NOPRECEDE and NOSUCCEED");
                              where.core->check_no_open_epoch();
                          }));
    };
    return serve<"MPI_Win_fence">(win, body, assertions, win);
}

constinit std::atomic<std::uint64_t> groups_freed{0};

int free_group(MPI_Group* handle) {
    ++groups_freed;
    return call_host<"MPI_Group_free">(handle);
}

// A handle means the same group until some group is freed.
const std::vector<int>& ranks_of(MPI_Group handle, const served_window& where, translated_group& last) {
    if (const std::uint64_t freed = groups_freed.load();
        handle != last.handle || freed != last.groups_freed) {
        last = {handle, freed, where.members->translate(handle)};
    }
    return last.ranks;
}

// Post and start ignore NOCHECK: counting always is right even when only one side gives it.

int post(MPI_Group origins, int assertions, MPI_Win win) {
    const auto body = [&](served_window& where) {
        check_assertions(assertions, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT,
                         "NOCHECK, NOSTORE and NOPUT");
        where.core->post(ranks_of(origins, where, where.posted));
    };
    return serve<"MPI_Win_post">(win, body, origins, assertions, win);
}

int start(MPI_Group targets, int assertions, MPI_Win win) {
    const auto body = [&](served_window& where) {
        is_unchecked(assertions);
        where.core->start(ranks_of(targets, where, where.started));
    };
    return serve<"MPI_Win_start">(win, body, targets, assertions, win);
}

int test_exposure(MPI_Win win, int* flag) {
    const auto body = [&](served_window& where) {
        int& answer = required(flag, "flag");
        answer = where.core->test() ? 1 : 0;
    };
    return serve<"MPI_Win_test">(win, body, win, flag);
}

[[gnu::noinline]] int lock_in_full(int lock_type, int rank, int assertions, MPI_Win win) {
    const auto body = [&](served_window& where) {
        if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE) [[unlikely]] {
            fail(errc::lock_type, "the lock type is {}. Use MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE.",
                 lock_type);
        }
        const bool unchecked = is_unchecked(assertions);
        if (rank == MPI_PROC_NULL) return;
        where.core->lock(rank, lock_type == MPI_LOCK_SHARED ? lock_mode::shared : lock_mode::exclusive,
                         unchecked);
    };
    return serve<"MPI_Win_lock">(win, body, lock_type, rank, assertions, win);
}

int lock(int lock_type, int rank, int assertions, MPI_Win win) {
    if (served_window* where = find_window(win); where != nullptr && assertions == 0) [[likely]] {
        if (lock_type == MPI_LOCK_EXCLUSIVE && where->core->try_lock(rank, lock_mode::exclusive)) {
            return MPI_SUCCESS;
        }
        if (lock_type == MPI_LOCK_SHARED && where->core->try_lock(rank, lock_mode::shared)) {
            return MPI_SUCCESS;
        }
    }
    return lock_in_full(lock_type, rank, assertions, win);
}

int lock_all(int assertions, MPI_Win win) {
    return serve<"MPI_Win_lock_all">(
        win, [&](served_window& where) { where.core->lock_all(is_unchecked(assertions)); }, assertions, win);
}

// `Rank` is an int or nothing.
template <call_name Name, auto Call, class... Rank>
[[gnu::noinline]] int in_full(MPI_Win win, Rank... rank) {
    const auto body = [&](served_window& where) {
        if (((rank != MPI_PROC_NULL) && ...)) ((*where.core).*Call)(rank...);
    };
    return serve<Name>(win, body, rank..., win);
}

template <call_name Name, auto Shortcut, auto Call, class... Rank>
[[gnu::always_inline]] inline int with_shortcut(MPI_Win win, Rank... rank) {
    if (served_window* where = find_window(win); where != nullptr && ((*where->core).*Shortcut)(rank...)) {
        [[likely]] { return MPI_SUCCESS; }
    }
    return in_full<Name, Call>(win, rank...);
}

template <call_name Name, auto Shortcut, auto Call>
int on_rank(int rank, MPI_Win win) {
    return with_shortcut<Name, Shortcut, Call>(win, rank);
}

template <call_name Name, auto Shortcut, auto Call>
int on_window(MPI_Win win) {
    return with_shortcut<Name, Shortcut, Call>(win);
}

template <call_name Name, auto Call>
int on_window_in_full(MPI_Win win) {
    return in_full<Name, Call>(win);
}

}  // namespace

void add_epoch_calls(entry_points& calls) {
    using statistics::wait;
    calls.add("MPI_Win_fence", timed<fence, wait::fence, 1>());
    calls.add("MPI_Group_free", free_group);
    calls.add("MPI_Win_post", timed<post, wait::pscw, 2>());
    calls.add("MPI_Win_start", timed<start, wait::pscw, 2>());
    calls.add("MPI_Win_complete",
              timed<on_window_in_full<"MPI_Win_complete", &window::complete>, wait::pscw>());
    calls.add("MPI_Win_wait", timed<on_window_in_full<"MPI_Win_wait", &window::wait>, wait::pscw>());
    calls.add("MPI_Win_test", timed<test_exposure, wait::pscw>());
    calls.add("MPI_Win_lock", timed<lock, wait::lock, 3>());
    calls.add("MPI_Win_unlock",
              timed<on_rank<"MPI_Win_unlock", &window::try_unlock, &window::unlock>, wait::unlock, 1>());
    calls.add("MPI_Win_lock_all", timed<lock_all, wait::lock, 1>());
    calls.add("MPI_Win_unlock_all",
              timed<on_window_in_full<"MPI_Win_unlock_all", &window::unlock_all>, wait::unlock>());
    calls.add("MPI_Win_flush",
              timed<on_rank<"MPI_Win_flush", &window::try_flush, &window::flush>, wait::flush, 1>());
    calls.add(
        "MPI_Win_flush_all",
        timed<on_window<"MPI_Win_flush_all", &window::try_flush_all, &window::flush_all>, wait::flush>());
    calls.add("MPI_Win_flush_local",
              timed<on_rank<"MPI_Win_flush_local", &window::try_flush_local, &window::flush_local>,
                    wait::local_flush, 1>());
    calls.add(
        "MPI_Win_flush_local_all",
        timed<on_window<"MPI_Win_flush_local_all", &window::try_flush_local_all, &window::flush_local_all>,
              wait::local_flush>());
    calls.add("MPI_Win_sync", in_full<"MPI_Win_sync", &window::sync>);
}

}  // namespace farside::mpi
