#pragma once

#include <mpi.h>

namespace farside::mpi {

// Whether this rank might put GPU memory in a window, or name it in a transfer. Farside cannot address that.
bool may_use_device_memory(MPI_Info info, MPI_Comm comm);

}  // namespace farside::mpi
