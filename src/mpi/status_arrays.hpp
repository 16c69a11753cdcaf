#pragma once

#include <mpi.h>

#include <cstddef>

namespace farside::mpi {

// The host's MPI_Request_get_status_any, _all and _some. Farside defines those names for every host, and a
// program may test for them, so on an older host they are made from MPI_Request_get_status.
int host_status_any(int count, MPI_Request* requests, int* index, int* flag, MPI_Status* status);
int host_status_all(int count, MPI_Request* requests, int* flag, MPI_Status* statuses);
int host_status_some(int count, MPI_Request* requests, int* done, int* indices, MPI_Status* statuses);

inline MPI_Status* status_at(MPI_Status* statuses, std::size_t index) {
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + index;
}

}  // namespace farside::mpi
