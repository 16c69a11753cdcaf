#pragma once

#include <mpi.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/handle_table.hpp"
#include "mpi/handles.hpp"
#include "mpi/hints.hpp"
#include "mpi/host.hpp"
#include "mpi/long_waits.hpp"
#include "mpi/party.hpp"
#include "window/window.hpp"

namespace farside::mpi {

namespace statistics {
struct window_record;
}

struct attribute {
    int keyval;
    // C reads a Fortran integer through a pointer, so it needs an address of its own.
    std::unique_ptr<MPI_Aint> fortran_value;
    void* c_value;
};

struct translated_group {
    MPI_Group handle = MPI_GROUP_EMPTY;
    std::uint64_t groups_freed = 0;
    std::vector<int> ranks;
};

// A window with all that MPI attaches to it.
struct served_window {
    std::optional<window> core;  // Set once creation has succeeded.
    MPI_Win handle = MPI_WIN_NULL;
    std::shared_ptr<party> members;
    bool wants_polls = false;
    statistics::window_record* account = nullptr;  // If statistics are kept.
    translated_group posted;
    translated_group started;

    // The predefined attributes, which programs read through pointers.
    void* base = nullptr;
    MPI_Aint size = 0;
    int disp_unit = 1;
    int flavor = 0;
    int model = MPI_WIN_UNIFIED;

    caller_lock lock;  // Guards the rest. Never held during a callback.
    MPI_Errhandler errhandler = MPI_ERRORS_ARE_FATAL;
    std::string name;
    hints info;
    std::vector<attribute> attributes;
};

inline constinit handle_table<served_window, 1 << 18> served_windows;

// Null for a handle of the host, and for one that has been freed.
[[gnu::always_inline]] inline served_window* find_window(MPI_Win handle) {
    return served_windows.find(window_handle::index_of(handle));
}

// Such as `MPI_Put by rank 1 on window "cells"`.
enum class naming : bool { if_named, always };
std::string subject_for(served_window& where, const char* call, naming how);

// These call an error handler, the first two for the exception being handled, and return the MPI code.
[[gnu::cold, gnu::noinline]] int raise_on_window(served_window& where, const char* call);
[[gnu::cold, gnu::noinline]] int raise_on_communicator(MPI_Comm where, const char* call);
[[gnu::cold, gnu::noinline]] int raise_freed_window(const char* call);
[[gnu::cold, gnu::noinline]] int raise_hosts_window(MPI_Win win, const char* call);

template <class Body>
[[gnu::always_inline]] inline int serve_found(served_window& where, const char* call, Body& body) {
    note_call(call, window_handle::index_of(where.handle));
    try {
        body(where);
        return MPI_SUCCESS;
    } catch (const std::exception&) {
        return raise_on_window(where, call);
    }
}

// Runs `body` on the window if it is Farside's, and otherwise passes the arguments to the host.
template <call_name Name, class Body, class... Args>
[[gnu::always_inline]] inline int serve(MPI_Win handle, Body body, Args... arguments) {
    served_window* found = find_window(handle);
    if (found == nullptr) [[unlikely]] {
        return window_handle::is_ours(handle) ? raise_freed_window(Name.text.data())
                                              : call_host<Name>(arguments...);
    }
    return serve_found(*found, Name.text.data(), body);
}

bool ends_job(MPI_Errhandler handler);

// The failure of this rank's checks for a collective call, to be shared with the others. One that ends the
// job is thrown at once.
template <class Check>
std::optional<error> own_failure(served_window& where, Check check) {
    try {
        check();
        return std::nullopt;
    } catch (const error& failure) {
        const std::lock_guard guard{where.lock};
        if (ends_job(where.errhandler)) throw;
        return failure;
    }
}

template <class T>
T& required(T* pointer, const char* name) {
    if (pointer == nullptr) [[unlikely]] {
        fail(errc::argument, "`{}` is a null pointer. Pass the address of a variable.", name);
    }
    return *pointer;
}

// For MPI_Win_free.
void delete_attributes(served_window& dying);
void release_errhandler(served_window& dying);

}  // namespace farside::mpi
