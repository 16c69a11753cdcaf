// Keeps both Farside and the host MPI progressing, whichever of them a rank is waiting in.
#pragma once

#include <mpi.h>

#include <atomic>

#include "base/backoff.hpp"
#include "engine/runtime.hpp"

namespace farside::mpi {

// Open MPI polls Farside from its progress loop. On other hosts the blocking calls are wrapped.
#ifdef OPEN_MPI
inline constexpr bool host_has_hook = true;
#else
inline constexpr bool host_has_hook = false;
#endif
void join_host_progress();

// The live windows for which a peer may want this rank's core.
inline constinit std::atomic<int> windows_wanting_polls{0};

inline bool wrappers_must_poll() {
    return !host_has_hook && windows_wanting_polls.load(std::memory_order_acquire) > 0;
}

// Stands in for a blocking call of the host. `test` is its non-blocking twin, and sets the flag when done.
template <class Test>
int poll_until(Test test) {
    progress& waiting = runtime::get().waiting();
    // A sleep would delay the host's messages, which the program expects to be polled for.
    for (backoff pace{backoff::deepest::yield};; pace.pause()) {
        int done = 0;
        if (const int result = test(&done); result != MPI_SUCCESS || done != 0) return result;
        if (waiting.serve_idly()) pace.note_work();
    }
}

}  // namespace farside::mpi
