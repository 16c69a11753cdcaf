#pragma once

#include <mpi.h>

#include <memory>

#include "base/error.hpp"
#include "mpi/flatten.hpp"

namespace farside::mpi {

// Before the first use of what follows.
void prepare_datatypes();
// Once the host has ended, since it gives out the same handles if it starts again.
void forget_datatypes();

// MPICH gives out one handle for several references, so another thread may free it during a transfer.
using type_lease = std::shared_ptr<const void>;

// Flattened at its first use, and kept until the program frees it. No operation in flight refers to it.
const flat_type& flattened(MPI_Datatype type, holes choice, type_lease& lease);

// A count and a datatype.
struct typed_data {
    shape form;
    arithmetic math;
    bool is_mixed = false;
    bool is_predefined = false;
};

[[gnu::always_inline]] inline typed_data describe(MPI_Count count, MPI_Datatype type, holes choice,
                                                  type_lease& lease) {
    if (count < 0) fail(errc::count, "a count is {}. It must not be negative.", count);
    if (const scalar_type* known = find_scalar_type(type)) {
        return {shape::contiguous(static_cast<std::size_t>(checked_product(count, known->size))), known->math,
                false, true};
    }
    const flat_type& flat = flattened(type, choice, lease);
    return {shape::of(flat.bytes, static_cast<std::size_t>(count), flat.extent), flat.math, flat.is_mixed,
            flat.is_predefined};
}

}  // namespace farside::mpi
