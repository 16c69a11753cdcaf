#pragma once

#include <algorithm>
#include <bit>
#include <numeric>

#include "trial.hpp"

namespace bench {

// The counter is word 0 of rank 1, as an integer.
struct counter {
    explicit counter(trial& on) : run{on}, first{std::bit_cast<std::int64_t>(on.initial(1, 0))} {
        run.fill(1);
    }

    void draw(std::int64_t* ticket) const {
        const std::int64_t one = 1;
        run.mpi.Fetch_and_op(&one, ticket, MPI_INT64_T, 1, run.window.at(1, 0), MPI_SUM, run.window.handle);
        run.mpi.Win_flush(1, run.window.handle);
    }

    // Between them the ranks must have drawn each ticket once.
    void check(std::vector<std::int64_t> tickets) const {
        std::vector<int> counts(static_cast<std::size_t>(run.ranks));
        const auto own = static_cast<int>(tickets.size());
        MPI_Allgather(&own, 1, MPI_INT, counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
        std::vector<int> starts(counts.size() + 1);
        std::partial_sum(counts.begin(), counts.end(), starts.begin() + 1);
        std::vector<std::int64_t> all(static_cast<std::size_t>(starts.back()));
        MPI_Allgatherv(tickets.data(), own, MPI_INT64_T, all.data(), counts.data(), starts.data(),
                       MPI_INT64_T, MPI_COMM_WORLD);
        std::sort(all.begin(), all.end());
        std::int64_t next = first;
        for (const std::int64_t ticket : all) run.expect(ticket == next++);
        run.with_own_memory(
            [&] { run.expect(run.rank != 1 || std::bit_cast<std::int64_t>(*run.window.memory) == next); });
    }

    trial& run;
    std::int64_t first;
};

}  // namespace bench
