// The sweep's targets that are doing something else.
#include <fmt/core.h>

#include <thread>

#include "sweep.hpp"

namespace bench {
namespace {

enum class pastime { polls, receives, reduces, computes, sleeps };

void compute_for(steady::duration span) {
    for (const auto until = steady::now() + span; steady::now() < until;) {
    }
}

// Rank 1 stays at its pastime until rank 0 has called this too. If it computes or sleeps, it calls MPI once a
// millisecond, since some hosts would otherwise never finish.
void meet_after(const trial& run, pastime doing) {
    constexpr std::chrono::milliseconds pause{1};
    int told = 0;
    if (doing == pastime::reduces) {
        MPI_Allreduce(MPI_IN_PLACE, &told, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    } else if (run.rank == 0) {
        MPI_Send(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
        while (doing != pastime::receives && told == 0) {
            if (doing == pastime::computes) compute_for(pause);
            if (doing == pastime::sleeps) std::this_thread::sleep_for(pause);
            run.mpi.Iprobe(0, 0, MPI_COMM_WORLD, &told, MPI_STATUS_IGNORE);
        }
        run.mpi.Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

void time_on_target(trial& run, pastime doing, verb what, const plan& moves) {
    steady::duration spent{};
    run.fill(moves.window_words());
    run.time_in_lock_all(true, moves.count, [&](std::size_t pass) {
        if (run.rank == 0) {
            compute_for(std::chrono::microseconds{200});  // Until the target has left the barrier.
            const auto start = steady::now();
            for (std::size_t index = 0; index < moves.count; ++index) {
                issue_planned(run, what, moves, pass, index);
                run.mpi.Win_flush(1, run.window.handle);
            }
            spent = steady::now() - start;
        }
        meet_after(run, doing);
    });
    run.ns = ns_each(spent, moves.count);
    check_planned(run, what, moves);
}

}  // namespace

void add_target_cases(std::vector<bench_case>& cases) {
    const auto add = [&](const char* name, pastime doing) {
        for (const std::size_t width : {1U, 12'500U}) {
            for (const verb what : plain_verbs) {
                cases.push_back({fmt::format("Target: {}, {}", name, name_of(what, width)), [=](trial& run) {
                                     within_time(run, width == 1 ? 1024 : 32, [&](std::size_t count) {
                                         time_on_target(run, doing, what, {count, width});
                                     });
                                 }});
            }
        }
    };
    add("polls", pastime::polls);
    add("in MPI_Recv", pastime::receives);
    add("in MPI_Allreduce", pastime::reduces);
    add("computes", pastime::computes);
    add("sleeps", pastime::sleeps);
}

}  // namespace bench
