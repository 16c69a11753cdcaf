#pragma once

#include <string>

namespace farside::cli {

// Whether the program, which is sought as a shell would, contains its MPI. No preloaded library can come
// between them.
bool has_static_mpi(const std::string& program);

}  // namespace farside::cli
