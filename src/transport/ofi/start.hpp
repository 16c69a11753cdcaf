#pragma once

namespace farside::ofi {

// By default libfabric's registration cache patches munmap and its relatives, over the patches of UCX. The
// host MPI then hears of no unmapping, and sends from stale registrations. This starts libfabric without
// that. Returns false if somebody else has started it, and may have left the default.
bool start_without_hooks();

}  // namespace farside::ofi
