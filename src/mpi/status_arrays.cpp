#include "mpi/status_arrays.hpp"

#include "mpi/host.hpp"

namespace farside::mpi {
namespace {

bool host_has_them() {
    static const bool found = find_in_host("PMPI_Request_get_status_all") != nullptr;
    return found;
}

// An inactive request looks complete, with the empty status. Of the host's own operations, only a cancelled
// receive ends with both wildcards too.
bool is_empty(const MPI_Status& status) {
    if (status.MPI_SOURCE != MPI_ANY_SOURCE || status.MPI_TAG != MPI_ANY_TAG) return false;
    int is_cancelled = 0;
    int bytes = 0;
    PMPI_Test_cancelled(&status, &is_cancelled);
    PMPI_Get_count(&status, MPI_BYTE, &bytes);
    return is_cancelled == 0 && bytes == 0;
}

// Finds up to `most` complete requests. `done` is MPI_UNDEFINED if none is active.
int find_complete(int count, MPI_Request* requests, int most, int* done, int* indices, MPI_Status* statuses) {
    *done = MPI_UNDEFINED;
    for (int at = 0, found = 0; at < count && found < most; ++at) {
        int flag = 0;
        MPI_Status status{};
        if (const int result = call_host<"MPI_Request_get_status">(requests[at], &flag, &status))
            return result;
        if (flag != 0 && is_empty(status)) continue;
        if (flag != 0 && statuses != MPI_STATUSES_IGNORE) statuses[found] = status;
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
    if (result != MPI_SUCCESS || done != MPI_UNDEFINED) return result;
    return call_host<"MPI_Request_get_status">(MPI_Request{MPI_REQUEST_NULL}, flag,
                                               status);  // The empty one.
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
