// The host's communicators that Farside uses for itself. A program that uses sessions may have no
// MPI_COMM_WORLD, and may end any of its sessions, so for such a program Farside keeps a session of its own
// until the exit.
#pragma once

#include <mpi.h>

namespace farside::mpi {

bool has_world();  // From MPI_Init until MPI_Finalize has returned.
bool uses_sessions();

// Before each window. False if what Farside keeps in the host has ended with MPI_Finalize.
bool prepare_communicators();

// For errors that belong to no object.
MPI_Comm default_communicator();
// Of this process alone. Errors on it are returned.
MPI_Comm private_communicator();

// Makes the host progress.
void drive_host();

}  // namespace farside::mpi
