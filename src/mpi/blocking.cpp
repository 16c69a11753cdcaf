#include "mpi/blocking.hpp"

#include <mutex>

#include "mpi/entry_points.hpp"
#include "mpi/host.hpp"
#include "mpi/party.hpp"

namespace farside::mpi {
namespace {

int barrier(MPI_Comm comm) {
    // A blocking barrier does not match a non-blocking one, so all members must choose alike.
    if (!runtime::started() || comm == MPI_COMM_NULL || !party::all_have_met(comm)) {
        return call_host<"MPI_Barrier">(comm);
    }
    MPI_Request request = MPI_REQUEST_NULL;
    if (const int result = PMPI_Ibarrier(comm, &request); result != MPI_SUCCESS) return result;
    return poll_until([&](int* done) { return call_host<"MPI_Test">(&request, done, MPI_STATUS_IGNORE); });
}

int poll_for_message(int source, int tag, MPI_Comm comm, MPI_Status* status) {
    return poll_until([&](int* found) { return call_host<"MPI_Iprobe">(source, tag, comm, found, status); });
}

int probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
    if (wrappers_must_poll()) return poll_for_message(source, tag, comm, status);
    return call_host<"MPI_Probe">(source, tag, comm, status);
}

int iprobe(int source, int tag, MPI_Comm comm, int* found, MPI_Status* status) {
    if (wrappers_must_poll()) runtime::get().waiting().serve();
    return call_host<"MPI_Iprobe">(source, tag, comm, found, status);
}

// The receive itself stays the host's blocking one, which reports errors to the right communicator. It names
// the sender, since MPICH 5.0 over UCX hangs in one from any source whose message has come. With threads that
// would be wrong, as another may take the message first.
int receive(void* data, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
            MPI_Status* status) {
    if (wrappers_must_poll() && !(source == MPI_ANY_SOURCE && callers_are_concurrent.get())) {
        // Receiving from nobody has the arguments checked now, and not only once a message is there.
        int result = call_host<"MPI_Recv">(data, count, type, int{MPI_PROC_NULL}, tag, comm, status);
        MPI_Status found{};
        if (result == MPI_SUCCESS) result = poll_for_message(source, tag, comm, &found);
        if (result != MPI_SUCCESS) return result;
        if (source == MPI_ANY_SOURCE) source = found.MPI_SOURCE;
    }
    return call_host<"MPI_Recv">(data, count, type, source, tag, comm, status);
}

}  // namespace

void join_host_progress() {
    if constexpr (host_has_hook) {
        static std::once_flag once;
        std::call_once(once, [] {
            using hook = int (*)();
            const auto add_hook = reinterpret_cast<int (*)(hook)>(find_in_host("opal_progress_register"));
            if (add_hook != nullptr) add_hook([] { return runtime::get().waiting().serve_idly() ? 1 : 0; });
        });
    }
}

void add_blocking_calls(entry_points& calls) {
    if (host_has_hook) return;
    calls.add("MPI_Barrier", barrier);
    calls.add("MPI_Probe", probe);
    calls.add("MPI_Iprobe", iprobe);
    calls.add("MPI_Recv", receive);
}

}  // namespace farside::mpi
