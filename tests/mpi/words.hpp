// Shorthand for windows of long integers.
#pragma once

#include "support.hpp"

// Crowded hosts run one rank at a time, and a host's collectives then take milliseconds.
inline int scaled(int rounds) { return world_size() <= 2 ? rounds : rounds / 4 / world_size() + 1; }

inline long fetch(const test_window& window, int rank, std::size_t word, long operand = 0,
                  MPI_Op op = MPI_NO_OP) {
    long old = 0;
    MPI_Fetch_and_op(&operand, &old, MPI_LONG, rank, window.at(rank, word * sizeof(long)), op, window);
    MPI_Win_flush(rank, window);
    return old;
}

inline constexpr long long_one = 1;

// The value belongs to the put until that is complete, so it cannot be a temporary.
void put(const test_window& window, int rank, std::size_t word, long&& value) = delete;
inline void put(const test_window& window, int rank, std::size_t word, const long& value) {
    MPI_Put(&value, 1, MPI_LONG, rank, window.at(rank, word * sizeof(long)), 1, MPI_LONG, window);
}

inline long get(const test_window& window, int rank, std::size_t word) {
    long value = 0;
    MPI_Get(&value, 1, MPI_LONG, rank, window.at(rank, word * sizeof(long)), 1, MPI_LONG, window);
    MPI_Win_flush_local(rank, window);
    return value;
}

inline void expect_total(const test_window& window, long added) {
    MPI_Allreduce(MPI_IN_PLACE, &added, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    window.locally([&] { EXPECT_EQ(window.memory<long>()[0], world_rank() == 0 ? added : 0); });
}
