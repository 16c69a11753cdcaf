// Symbols of the host that are not in MPI. The C++ bindings of MPI 2 make handlers and keyvals through some.
#pragma once

#include <dlfcn.h>

#include "mpi/host.hpp"

namespace farside::mpi {

// Such a function has no profiling name.
template <call_name Name, class Result, class... Args>
Result call_private(Args... arguments) {
    return reinterpret_cast<Result (*)(Args...)>(find_in_host(Name.text.data()))(arguments...);
}

// Null if the host has no such object. The program may hold a copy of it, whose address is then the handle.
inline const void* find_predefined(const char* symbol) { return dlsym(RTLD_DEFAULT, symbol); }

}  // namespace farside::mpi
