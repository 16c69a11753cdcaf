#!/bin/bash
# stuck.sh COMMAND...: checks the lines of a job that runs stuck.c, which gets the name of its log as a last argument.
set -eu
log=$(mktemp)
trap 'rm -f "$log"' EXIT
waits=' by rank 0 on window "\{\}\\n%s" has waited 0.1 s for'
for_lock="^farside: MPI_Win_lock$waits the lock of rank 2;"
FARSIDE_PATIENCE=0.1 "$(dirname "$0")/../tools/expect" \
    --once "$for_lock rank 1 holds it shared, by MPI_Win_lock_all\.$" \
    --once "$for_lock rank 1 holds it exclusively\.$" \
    --once "$for_lock rank 1, rank 2 hold it shared\.$" \
    --once "^farside: MPI_Win_lock by rank 0 on an unnamed window of 3 ranks and 8 bytes here .* rank 1 holds it exclusively" \
    --once "^farside: MPI_Win_lock_all$waits the locks of all ranks; rank 1 holds an exclusive one\.$" \
    --once "^farside: MPI_Win_start$waits rank 1 to call MPI_Win_post\.$" \
    --once "^farside: MPI_Win_wait$waits rank 1 to call MPI_Win_complete\.$" \
    --once "^farside: MPI_Win_flush_all$waits rank 2 to answer\.$" \
    --once "^farside: MPI_Win_fence$waits rank 2 to make the same call\.$" -- "$@" "$log"
