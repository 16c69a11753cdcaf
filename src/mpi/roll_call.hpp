// A rank that was started without Farside makes its window in the host, and the others wait for ever.
#pragma once

#include "engine/collectives.hpp"

namespace farside::mpi {

// Collective. Returns once all ranks have called it, and says why it waits if that outlasts FARSIDE_PATIENCE.
void call_roll(collectives& together);

}  // namespace farside::mpi
