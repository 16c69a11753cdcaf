// The sweep on more than two ranks. Times are per operation of one rank, while all the others do the same.
#include "counter.hpp"
#include "sweep.hpp"

namespace bench {
namespace {

void crowd_on_counter(trial& run, std::size_t count) {
    const counter shared{run};
    std::vector<std::int64_t> tickets(2 * count);
    run.time_in_lock_all(true, count, [&](std::size_t pass) {
        for (std::size_t index = 0; index < count; ++index) shared.draw(&tickets[pass * count + index]);
    });
    shared.check(tickets);
}

// Only the lock keeps two ranks from drawing the same ticket.
void crowd_on_lock(trial& run, std::size_t count) {
    const counter shared{run};
    const MPI_Win win = run.window.handle;
    std::vector<std::int64_t> tickets(2 * count);
    run.time(true, count, [&](std::size_t pass) {
        for (std::size_t index = pass * count; index < (pass + 1) * count; ++index) {
            run.mpi.Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
            run.mpi.Get(&tickets[index], 1, MPI_INT64_T, 1, run.window.at(1, 0), 1, MPI_INT64_T, win);
            run.mpi.Win_flush(1, win);
            const std::int64_t next = tickets[index] + 1;
            run.mpi.Put(&next, 1, MPI_INT64_T, 1, run.window.at(1, 0), 1, MPI_INT64_T, win);
            run.mpi.Win_unlock(1, win);
        }
    });
    shared.check(tickets);
}

void crowd_in_fences(trial& run, std::size_t count) {
    time_in_epochs(run, epoch::fence, verb::put, count, 1);
}

void crowd_in_ring(trial& run, std::size_t count) {
    time_in_epochs(run, epoch::post_start, verb::put, count, 1);
}

void all_to_all(trial& run, std::size_t count) {
    const plan moves{.count = count, .both_ranks = true};
    run.fill(moves.window_words());
    run.time_in_lock_all(true, count, [&](std::size_t pass) {
        for (std::size_t index = 0; index < count; ++index) {
            for (int target = run.peer(); target != run.rank; target = (target + 1) % run.ranks) {
                run.mpi.Accumulate(run.source + moves.origin(pass, index), 1, MPI_DOUBLE, target,
                                   run.window.at(target, index), 1, MPI_DOUBLE, MPI_SUM, run.window.handle);
            }
            run.mpi.Win_flush_all(run.window.handle);
        }
    });
    check_window(run, moves, true, run.ranks - 1);
}

bench_case crowd_case(const char* name, void (*attempt)(trial&, std::size_t), std::size_t most) {
    return {name,
            [=](trial& run) { within_time(run, most, [&](std::size_t count) { attempt(run, count); }); }};
}

}  // namespace

std::vector<bench_case> crowd_cases() {
    return {crowd_case("Crowd: all add to one counter", crowd_on_counter, 16384),
            crowd_case("Crowd: all take one exclusive lock", crowd_on_lock, 16384),
            crowd_case("Crowd: put and fence", crowd_in_fences, 1024),
            crowd_case("Crowd: post, start and put in a ring", crowd_in_ring, 1024),
            crowd_case("Crowd: accumulate to all, then flush_all", all_to_all, 16384),
            crowd_case("Crowd: make, use once and free a window", short_lived_windows, 16)};
}

}  // namespace bench
