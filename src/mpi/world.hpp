// The host's communicators that Farside uses for itself. A program that uses sessions may have no
// MPI_COMM_WORLD, and may end any of its sessions, so for such a program Farside keeps a session of its own.
// That ends just before the program's last, or MPI_Finalize if that comes later, so the host ends when it
// would.
#pragma once

#include <mpi.h>

namespace farside::mpi {

bool has_world();  // From MPI_Init until MPI_Finalize has returned.
bool uses_sessions();
// Farside has stopped for good, though a later session may start the host again.
bool has_ended();

// For errors that belong to no object.
MPI_Comm default_communicator();
// Of this process alone. Errors on it are returned.
MPI_Comm private_communicator();

// Makes the host progress.
void drive_host();

}  // namespace farside::mpi
