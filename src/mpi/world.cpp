#include "mpi/world.hpp"

#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <set>

#include "engine/runtime.hpp"
#include "mpi/datatypes.hpp"
#include "mpi/entry_points.hpp"
#include "mpi/final_report.hpp"
#include "mpi/long_waits.hpp"
#include "mpi/served_window.hpp"
#include "mpi/tools.hpp"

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
constinit relaxed<bool> has_stopped;

struct program_sessions {
    std::recursive_mutex lock;  // The host's end runs callbacks, which may end sessions.
    std::set<session_handle> open;
    pid_t opener = 0;  // Of the first. A forked child must leave them alone.
    bool is_exiting = false;
    bool imply_world = false;  // In Intel MPI a session starts MPI_COMM_WORLD too, and the last ends it.

    bool await_finalize() const { return !imply_world && has_world(); }
};

void stop() {
    has_stopped.set(true);
    if (runtime::started()) runtime::get().stop();
}

// Makes the call that ends the host. Windows stay usable meanwhile, for the callbacks on MPI_COMM_SELF and
// for ranks that arrive later.
template <class End>
int end_host(const program_sessions& program, const char* call, End end) {
    party::note_finalizing();
    note_call(call);
    if (runtime::started()) runtime::get().drain();
    // MPI_Finalize frees it by itself, after the callbacks that may still read from it.
    if (uses_sessions()) free_stand_in_window();
    if (const std::unique_ptr<own_session> own{session.exchange(nullptr)}) own->close();
    const int result = end();
    party::forget_host();
    forget_datatypes();
    if (program.opener == 0 || program.is_exiting) stop();  // Otherwise another session may follow.
    return result;
}

// A handler or destructor that runs later may still use a session, and ending that stops Farside instead.
void stop_at_exit() {
    auto& program = immortal<program_sessions>();
    if (program.opener != getpid()) return;
    report_own_statistics();
    const std::lock_guard guard{program.lock};
    program.is_exiting = true;
    if (!uses_sessions() && !program.await_finalize()) stop();
}

int start_session(MPI_Info info, MPI_Errhandler handler, session_handle* made) try {
    if (find_in_host("PMPI_Session_init") == nullptr) return MPI_ERR_UNSUPPORTED_OPERATION;
    auto& program = immortal<program_sessions>();
    const std::lock_guard guard{program.lock};
    const bool had_world = has_world();
    const int result = call_host<"MPI_Session_init">(info, handler, made);
    if (result != MPI_SUCCESS || has_stopped.get()) return result;
    program.open.insert(*made);
    if (uses_sessions()) return result;
    program.imply_world = !had_world && has_world();
    if (runtime::started()) runtime::get().expect_concurrent_callers();
    session.store(new own_session);
    // Now, so that it runs before the handlers of the host's libraries.
    if (std::exchange(program.opener, getpid()) == 0) std::atexit(stop_at_exit);
    return result;
} catch (const std::exception& failure) {
    die(text("MPI_Session_init: {}", failure.what()));
}

int end_session(session_handle* ending) try {
    auto& program = immortal<program_sessions>();
    std::unique_lock guard{program.lock};
    const auto end = [&] { return call_host<"MPI_Session_finalize">(ending); };
    if (ending != nullptr && program.open.erase(*ending) > 0 && program.open.empty() &&
        !program.await_finalize()) {
        return end_host(program, "MPI_Session_finalize", end);
    }
    guard.unlock();
    return end();
} catch (const std::exception& failure) {
    die(text("MPI_Session_finalize: {}", failure.what()));
}

int finalize() try {
    report_statistics_of_world();
    auto& program = immortal<program_sessions>();
    std::unique_lock guard{program.lock};
    if (program.open.empty())
        return end_host(program, "MPI_Finalize", [] { return call_host<"MPI_Finalize">(); });
    guard.unlock();
    const int result = call_host<"MPI_Finalize">();
    guard.lock();
    // A callback may have ended the last session, and left only Farside's.
    const bool is_left = program.open.empty() && uses_sessions();
    return is_left ? end_host(program, "MPI_Finalize", [&] { return result; }) : result;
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

bool has_ended() { return has_stopped.get(); }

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
    calls.add("MPI_Session_finalize", end_session);
    calls.add("MPI_Finalize", finalize);
}

}  // namespace farside::mpi
