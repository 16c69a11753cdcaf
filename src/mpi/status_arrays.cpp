#include "mpi/status_arrays.hpp"

#include "mpi/host.hpp"

namespace farside::mpi {
namespace {

bool host_has_them() {
    static const bool found = find_in_host("PMPI_Request_get_status_all") != nullptr;
    return found;
}

// Finds up to `most` complete requests.
int find_complete(int count, MPI_Request* requests, int most, int* done, int* indices, MPI_Status* statuses) {
    *done = MPI_UNDEFINED;
    for (int at = 0, found = 0; at < count && found < most; ++at) {
        if (requests[at] == MPI_REQUEST_NULL) continue;
        int flag = 0;
        MPI_Status* status = status_at(statuses, static_cast<std::size_t>(found));
        if (const int result = call_host<"MPI_Request_get_status">(requests[at], &flag, status)) {
            return result;
        }
        if (flag != 0) indices[found++] = at;
        *done = found;
    }
    return MPI_SUCCESS;
}

}  // namespace

int host_status_any(int count, MPI_Request* requests, int* index, int* flag, MPI_Status* status) {
    if (host_has_them()) return call_host<"MPI_Request_get_status_any">(count, requests, index, flag, status);
    int done = 0;
    *index = MPI_UNDEFINED;
    const int result = find_complete(count, requests, 1, &done, index, status);
    *flag = done != 0 ? 1 : 0;
    return result;
}

int host_status_all(int count, MPI_Request* requests, int* flag, MPI_Status* statuses) {
    if (host_has_them()) return call_host<"MPI_Request_get_status_all">(count, requests, flag, statuses);
    *flag = 1;
    for (int at = 0; at < count && *flag != 0; ++at) {
        MPI_Status* status = status_at(statuses, static_cast<std::size_t>(at));
        if (const int result = call_host<"MPI_Request_get_status">(requests[at], flag, status)) return result;
    }
    return MPI_SUCCESS;
}

int host_status_some(int count, MPI_Request* requests, int* done, int* indices, MPI_Status* statuses) {
    if (host_has_them()) {
        return call_host<"MPI_Request_get_status_some">(count, requests, done, indices, statuses);
    }
    return find_complete(count, requests, count, done, indices, statuses);
}

}  // namespace farside::mpi
