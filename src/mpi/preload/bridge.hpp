// Between the preloaded library and the library for one ABI.
#pragma once

namespace farside::mpi {

// Finds a symbol of the host MPI, whichever way the program loaded it. Returns null if there is none.
using host_finder = void* (*)(const char* name);

// The only export of an ABI's library. It returns Farside's version of a call, or null to leave the call to
// the host. C calls go by their PMPI names.
extern "C" void* farside_entry_point(const char* name, host_finder find_in_host);

}  // namespace farside::mpi
