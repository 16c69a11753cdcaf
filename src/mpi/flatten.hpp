#pragma once

#include <mpi.h>

#include <cstdint>

#include "data/layout.hpp"
#include "mpi/basic_types.hpp"

namespace farside::mpi {

// A datatype as Farside uses it. It refers to no object of the host.
struct flat_type {
    layout bytes;
    std::int64_t extent = 0;
    arithmetic math;  // Allows nothing while there are no bytes.
    bool is_mixed = false;
    bool is_predefined = false;
};

// A pair such as MPI_SHORT_INT has a hole. Put and get must skip it, and an accumulate needs whole elements.
enum class holes : bool { skip, include };

flat_type flatten(MPI_Datatype type, holes choice);

}  // namespace farside::mpi
