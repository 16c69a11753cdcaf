// The sweep's kinds of epoch.
#include <fmt/core.h>

#include "sweep.hpp"

namespace bench {
namespace {

class group_of_one {
public:
    explicit group_of_one(int rank) {
        MPI_Group world = MPI_GROUP_NULL;
        MPI_Comm_group(MPI_COMM_WORLD, &world);
        MPI_Group_incl(world, 1, &rank, &handle);
        MPI_Group_free(&world);
    }
    group_of_one(const group_of_one&) = delete;
    group_of_one& operator=(const group_of_one&) = delete;
    ~group_of_one() { MPI_Group_free(&handle); }

    MPI_Group handle = MPI_GROUP_NULL;
};

}  // namespace

void time_in_epochs(trial& run, epoch kind, verb what, std::size_t count, std::size_t width) {
    const plan moves{
        .count = count, .width = width, .both_ranks = kind == epoch::fence || kind == epoch::post_start};
    const calls& mpi = run.mpi;
    const MPI_Win win = run.window.handle;
    const int peer = run.peer();
    const group_of_one origin{(run.rank + run.ranks - 1) % run.ranks};
    const group_of_one target{peer};
    const auto one_epoch = [&](std::size_t pass, std::size_t index) {
        const auto issue = [&] { issue_planned(run, what, moves, pass, index); };
        switch (kind) {
            case epoch::fence: return issue(), mpi.Win_fence(0, win);
            case epoch::post_start:
                mpi.Win_post(origin.handle, 0, win);
                mpi.Win_start(target.handle, 0, win);
                return issue(), mpi.Win_complete(win), mpi.Win_wait(win);
            case epoch::shared_lock:
                return mpi.Win_lock(MPI_LOCK_SHARED, peer, 0, win), issue(), mpi.Win_unlock(peer, win);
            case epoch::exclusive_lock:
                return mpi.Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, win), issue(), mpi.Win_unlock(peer, win);
            case epoch::lock_all: return mpi.Win_lock_all(0, win), issue(), mpi.Win_unlock_all(win);
            case epoch::flush_local: return issue(), mpi.Win_flush_local(peer, win);
            default: return issue(), mpi.Win_flush_all(win);
        }
    };
    const auto one_pass = [&](std::size_t pass) {
        for (std::size_t index = 0; index < count; ++index) one_epoch(pass, index);
        if (kind == epoch::flush_local) mpi.Win_flush(peer, win);  // Or the passes could overtake each other.
    };

    run.fill(moves.window_words());
    if (kind == epoch::fence) mpi.Win_fence(MPI_MODE_NOPRECEDE, win);
    if (kind == epoch::flush_local || kind == epoch::flush_all) {
        run.time_in_lock_all(run.rank == 0, count, one_pass);
    } else {
        run.time(moves.is_origin(run.rank), count, one_pass);
    }
    if (kind == epoch::fence) mpi.Win_fence(MPI_MODE_NOSUCCEED, win);
    check_planned(run, what, moves);
}

void add_epoch_cases(std::vector<bench_case>& cases) {
    const auto add = [&](const char* name, epoch kind) {
        for (const std::size_t width : {1U, 1000U}) {
            for (const verb what : plain_verbs) {
                cases.push_back({fmt::format("Epoch: {}, {}", name, name_of(what, width)), [=](trial& run) {
                                     time_in_epochs(run, kind, what, width == 1 ? 256 : 32, width);
                                 }});
            }
        }
    };
    add("fence", epoch::fence);
    add("post and start", epoch::post_start);
    add("shared lock", epoch::shared_lock);
    add("exclusive lock", epoch::exclusive_lock);
    add("lock_all", epoch::lock_all);
    add("flush_local", epoch::flush_local);
    add("flush_all", epoch::flush_all);
}

}  // namespace bench
