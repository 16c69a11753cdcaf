#pragma once

namespace farside::mpi {

// Before the host ends.
void free_stand_in_window();

}  // namespace farside::mpi
