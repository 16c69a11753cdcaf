#include "mpi/blocking.hpp"

#include "mpi/entry_points.hpp"
#include "mpi/host.hpp"
#include "mpi/party.hpp"
#include "mpi/world.hpp"

namespace farside::mpi {
namespace {

int poll_request(MPI_Request request, MPI_Status* status) {
    return poll_until([&](int* done) { return call_host<"MPI_Test">(&request, done, status); });
}

int barrier(MPI_Comm comm) {
    // A blocking barrier does not match a non-blocking one, so all members must choose alike.
    if (!runtime::started() || comm == MPI_COMM_NULL || !party::all_have_met(comm)) {
        return call_host<"MPI_Barrier">(comm);
    }
    MPI_Request request = MPI_REQUEST_NULL;
    if (const int result = PMPI_Ibarrier(comm, &request); result != MPI_SUCCESS) return result;
    return poll_request(request, MPI_STATUS_IGNORE);
}

int probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
    if (!wrappers_must_poll()) return call_host<"MPI_Probe">(source, tag, comm, status);
    return poll_until([&](int* found) { return call_host<"MPI_Iprobe">(source, tag, comm, found, status); });
}

int iprobe(int source, int tag, MPI_Comm comm, int* found, MPI_Status* status) {
    if (wrappers_must_poll()) runtime::get().waiting().serve();
    return call_host<"MPI_Iprobe">(source, tag, comm, found, status);
}

// MPI_ERRHANDLER_NULL stands for any handler of the program's.
int get_predefined_handler(MPI_Comm comm, MPI_Errhandler& predefined) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    if (const int result = PMPI_Comm_get_errhandler(comm, &handler); result != MPI_SUCCESS) return result;
    predefined =
        handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_RETURN ? handler : MPI_ERRHANDLER_NULL;
    return call_host<"MPI_Errhandler_free">(&handler);
}

// MPI_Recv reports a failure to its communicator, and MPI_Test, depending on the host, to MPI_COMM_WORLD or
// MPI_COMM_SELF. The program cannot tell the two apart if those have the same predefined handler.
bool tests_report_to(MPI_Errhandler predefined) {
    const auto agrees = [&](MPI_Comm fallback) {
        MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
        get_predefined_handler(fallback, handler);
        return handler == predefined;
    };
    return predefined != MPI_ERRHANDLER_NULL && (!uses_sessions() || has_world()) && agrees(MPI_COMM_WORLD) &&
           agrees(MPI_COMM_SELF);
}

// MPICH 5.0 over UCX hangs in a receive from any source whose message has come, which Farside's own waits
// make likelier, so the sender is found first. That is wrong with threads, as another may take the message,
// and where a truncation would not end the job anyway.
bool should_name_sender(int source, MPI_Errhandler predefined) {
    static const bool is_mpich_5 = find_in_host("PMPIX_Op_create_x") != nullptr;
    return source == MPI_ANY_SOURCE && is_mpich_5 && predefined == MPI_ERRORS_ARE_FATAL &&
           !callers_are_concurrent.get();
}

int receive(void* data, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
            MPI_Status* status) {
    const auto in_host = [&](int from) {
        return call_host<"MPI_Recv">(data, count, type, from, tag, comm, status);
    };
    const bool is_status_missing = status != MPI_STATUS_IGNORE && status == nullptr;
    if (!wrappers_must_poll() || source == MPI_PROC_NULL || is_status_missing) return in_host(source);

    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    if (const int result = get_predefined_handler(comm, handler); result != MPI_SUCCESS) return result;
    if (should_name_sender(source, handler)) {
        in_host(MPI_PROC_NULL);  // Checks the arguments now, and not only once a message is there.
        MPI_Status found{};
        probe(source, tag, comm, &found);
        return in_host(found.MPI_SOURCE);
    }
    if (!tests_report_to(handler)) return in_host(source);
    // It is posted at once, as the host's is. MPICH crashes on truncating a message that came first.
    MPI_Request request = MPI_REQUEST_NULL;
    const int result = PMPI_Irecv(data, count, type, source, tag, comm, &request);
    return result == MPI_SUCCESS ? poll_request(request, status) : result;
}

}  // namespace

void join_host_progress() {
    if constexpr (host_has_hook) {
        using hook = int (*)();
        static const auto add_hook = reinterpret_cast<int (*)(hook)>(find_in_host("opal_progress_register"));
        // The host ignores a hook that it has already, and forgets it when it ends.
        if (add_hook != nullptr) add_hook([] { return runtime::get().waiting().serve_idly() ? 1 : 0; });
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
