#pragma once

#include <mpi.h>

#include <cstdint>
#include <random>

// The same seed makes the same choices on every rank.
class dice {
public:
    explicit dice(std::uint64_t seed) : engine_{seed} {}
    std::uint64_t bits() { return engine_(); }
    int below(int limit) { return static_cast<int>(engine_() % static_cast<std::uint64_t>(limit)); }
    int between(int least, int most) { return least + below(most - least + 1); }
    bool coin() { return below(2) == 0; }

private:
    std::mt19937_64 engine_;
};

// A committed type made from `base` by up to `depth` constructors. No two of its elements overlap, and its
// extent covers them.
MPI_Datatype random_type(dice& roll, MPI_Datatype base, int depth);
// A committed type of exactly `count` elements of `base`, at offsets that are not negative.
MPI_Datatype random_type_of_size(dice& roll, MPI_Datatype base, int count);
