#pragma once

#include <string>

namespace farside::cli {

struct host_mpi {
    void* library;
    const char* abi;
};

// Loads the named MPI library, or if that is empty the launcher's own, or else the system's.
host_mpi load_host_mpi(const std::string& library);
void* load_library(const std::string& path, int scope);

}  // namespace farside::cli
