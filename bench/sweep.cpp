#include "sweep.hpp"

#include <fmt/core.h>

#include <array>

namespace bench {

const char* name_of(verb what) {
    return std::array{"Put", "Get", "Accumulate", "Get_accumulate"}.at(static_cast<std::size_t>(what));
}

std::string name_of(verb what, std::size_t words) {
    return fmt::format("{} of {} bytes", name_of(what), words * sizeof(word));
}

void issue_planned(const trial& run, verb what, const plan& moves, std::size_t pass, std::size_t index,
                   MPI_Request* request) {
    const calls& mpi = run.mpi;
    const MPI_Win win = run.window.handle;
    const MPI_Datatype type = MPI_DOUBLE;
    const int peer = run.peer();
    const int count = static_cast<int>(moves.width);
    const word* from = run.source + moves.origin(pass, index);
    word* to = run.results + index * moves.width;
    const MPI_Aint at = run.window.at(peer, moves.place(index) + (what == verb::get ? pass * read_shift : 0));
    switch (what) {
        case verb::put:
            request ? mpi.Rput(from, count, type, peer, at, count, type, win, request)
                    : mpi.Put(from, count, type, peer, at, count, type, win);
            break;
        case verb::get:
            request ? mpi.Rget(to, count, type, peer, at, count, type, win, request)
                    : mpi.Get(to, count, type, peer, at, count, type, win);
            break;
        case verb::accumulate:
            request ? mpi.Raccumulate(from, count, type, peer, at, count, type, MPI_SUM, win, request)
                    : mpi.Accumulate(from, count, type, peer, at, count, type, MPI_SUM, win);
            break;
        case verb::get_accumulate:
            request
                ? mpi.Rget_accumulate(from, count, type, to, count, type, peer, at, count, type, MPI_SUM, win,
                                      request)
                : mpi.Get_accumulate(from, count, type, to, count, type, peer, at, count, type, MPI_SUM, win);
    }
}

void check_planned(trial& run, verb what, const plan& moves) {
    if (what == verb::get) return check_reads(run, moves);
    check_window(run, moves, what != verb::put);
    if (what != verb::get_accumulate || !moves.is_origin(run.rank)) return;
    moves.for_each_word([&](std::size_t index, std::size_t here, std::size_t there) {
        run.expect(run.results[index * moves.width + here] ==
                   run.initial(run.peer(), there) + run.source[moves.origin(0, index) + here]);
    });
}

void within_time(trial& run, std::size_t most, const std::function<void(std::size_t count)>& attempt) {
    constexpr double budget_ns = 20e6;
    constexpr std::size_t fastest_growth = 8;  // A few operations may all be lucky.
    for (std::size_t count = 2;; run.seed += 1 << 24) {
        attempt(count);
        double slowest = std::max(run.ns, 1.0);
        MPI_Allreduce(MPI_IN_PLACE, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        const auto affordable = static_cast<std::size_t>(budget_ns / slowest);
        if (count >= most || affordable < 2 * count) return;
        count = std::min({most, affordable, fastest_growth * count});
    }
}

}  // namespace bench
