#pragma once

#include <mpi.h>

#include "engine/target.hpp"
#include "mpi/handles.hpp"

namespace farside::mpi {

// All operations that finish within their call share one handle.
inline MPI_Request finished_request() { return request_handle::from_index(0); }

[[gnu::noinline]] MPI_Request new_request(const pending& operation, bool fetches);

inline MPI_Request request_for(const pending& operation, bool fetches) {
    return operation.via == nullptr ? finished_request() : new_request(operation, fetches);
}

// These take a handle of Farside's, and throw if it has already been released.
bool is_complete(MPI_Request request);
void await(MPI_Request request);
void release(MPI_Request request);

}  // namespace farside::mpi
