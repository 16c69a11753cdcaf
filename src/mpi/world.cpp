#include "mpi/world.hpp"

#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "engine/runtime.hpp"
#include "mpi/entry_points.hpp"
#include "mpi/final_report.hpp"
#include "mpi/long_waits.hpp"
#include "mpi/served_window.hpp"

namespace farside::mpi {
namespace {

// Open MPI 4's mpi.h lacks the type, and its build of Farside serves Open MPI 5 too.
using session_handle = std::conditional_t<std::is_pointer_v<MPI_Comm>, void*, int>;

MPI_Comm returning_errors(MPI_Comm alone) {
    MPI_Comm made = MPI_COMM_NULL;
    // Duplicating would run the program's attribute callbacks.
    check_host(PMPI_Comm_split(alone, 0, 0, &made), "MPI_Comm_split");
    PMPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN);
    return made;
}

struct own_session {
    own_session() {
        MPI_Info no_info = MPI_INFO_NULL;
        check_host(call_host<"MPI_Session_init">(no_info, MPI_Errhandler{MPI_ERRORS_RETURN}, &handle),
                   "MPI_Session_init");
        MPI_Group self = MPI_GROUP_NULL;
        check_host(call_host<"MPI_Group_from_session_pset">(handle, "mpi://SELF", &self),
                   "MPI_Group_from_session_pset");
        check_host(call_host<"MPI_Comm_create_from_group">(self, "farside", no_info,
                                                           MPI_Errhandler{MPI_ERRORS_ARE_FATAL}, &fatal),
                   "MPI_Comm_create_from_group");
        PMPI_Group_free(&self);
        forgiving = returning_errors(fatal);
        check_host(PMPI_Irecv(nullptr, 0, MPI_BYTE, 0, 0, forgiving, &never_matched), "MPI_Irecv");
    }
    void close() {
        call_host<"MPI_Cancel">(&never_matched);
        call_host<"MPI_Wait">(&never_matched, MPI_STATUS_IGNORE);
        PMPI_Comm_free(&forgiving);
        PMPI_Comm_free(&fatal);
        call_host<"MPI_Session_finalize">(&handle);
    }

    session_handle handle{};
    MPI_Comm fatal = MPI_COMM_NULL;
    MPI_Comm forgiving = MPI_COMM_NULL;
    MPI_Request never_matched = MPI_REQUEST_NULL;
};

// The store in start_session() pairs with each load, which then sees its communicators.
constinit std::atomic<own_session*> session{nullptr};
constinit relaxed<pid_t> owner_of_session;  // A forked child must leave it alone.
constinit relaxed<bool> host_has_ended;

// Windows stay usable meanwhile, for the callbacks on MPI_COMM_SELF and for ranks that arrive later.
template <class End>
void end_with_host(End end_host) {
    party::note_finalizing();
    note_call("MPI_Finalize");
    if (runtime::started()) runtime::get().drain();
    end_host();
    host_has_ended.set(true);
    if (runtime::started()) runtime::get().stop();
}

void end_own_session() {
    if (owner_of_session.get() != getpid()) return;
    report_own_statistics();
    end_with_host([] { session.load()->close(); });
}

// Farside's opens with the program's first, and not with a window: the last session's end is collective, and
// all processes must agree on which that is.
int start_session(MPI_Info info, MPI_Errhandler handler, session_handle* made) try {
    if (find_in_host("PMPI_Session_init") == nullptr) return MPI_ERR_UNSUPPORTED_OPERATION;
    const int result = call_host<"MPI_Session_init">(info, handler, made);
    if (result != MPI_SUCCESS || host_has_ended.get()) return result;
    static std::once_flag once;
    std::call_once(once, [] {
        if (runtime::started()) runtime::get().expect_concurrent_callers();
        session.store(new own_session);
        owner_of_session.set(getpid());
        std::atexit(end_own_session);  // Now, so that it runs before the handlers of the host's libraries.
    });
    return result;
} catch (const std::exception& failure) {
    die(text("MPI_Session_init: {}", failure.what()));
}

int finalize() try {
    report_statistics_of_world();
    int result = MPI_SUCCESS;
    const auto end_world = [&] { result = call_host<"MPI_Finalize">(); };
    uses_sessions() ? end_world() : end_with_host(end_world);
    return result;
} catch (const std::exception&) {
    return raise_on_communicator(default_communicator(), "MPI_Finalize");
}

}  // namespace

bool has_world() {
    int initialized = 0;
    int finalized = 0;
    PMPI_Initialized(&initialized);
    PMPI_Finalized(&finalized);
    return initialized != 0 && finalized == 0;
}

bool uses_sessions() { return session.load() != nullptr; }

bool has_ended() { return host_has_ended.get(); }

MPI_Comm default_communicator() {
    const own_session* own = session.load();
    return own == nullptr || has_world() ? MPI_COMM_WORLD : own->fatal;
}

MPI_Comm private_communicator() {
    if (const own_session* own = session.load()) return own->forgiving;
    static MPI_Comm of_world = returning_errors(MPI_COMM_SELF);
    return of_world;
}

// A probe that finds nothing makes the host progress, but MPICH's does not on a communicator of one process.
// The tag keeps changing, in case the program has sent itself a message.
void drive_host() {
    int found = 0;
    if (const own_session* own = session.load()) {
        call_host<"MPI_Request_get_status">(own->never_matched, &found, MPI_STATUS_IGNORE);
        return;
    }
    constexpr int valid_tags = 32768;
    static const int own_rank = host_collectives{MPI_COMM_WORLD}.rank();
    static constinit relaxed<int> tag;
    tag.set((tag.get() + 1) % valid_tags);
    call_host<"MPI_Iprobe">(own_rank, tag.get(), MPI_Comm{MPI_COMM_WORLD}, &found, MPI_STATUS_IGNORE);
}

void add_world_calls(entry_points& calls) {
    calls.add("MPI_Session_init", start_session);
    calls.add("MPI_Finalize", finalize);
}

}  // namespace farside::mpi
