#pragma once

#include "../cases/expect.h"

// Each rank puts into the last word of the next, through a window of that size that is then freed.
static void use_window(MPI_Aint bytes) {
    const MPI_Aint last = bytes / (MPI_Aint)sizeof(long) - 1;
    const long value = me + 1;
    long* memory = NULL;
    MPI_Win win;
    MPI_Win_allocate(bytes, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&value, 1, MPI_LONG, (me + 1) % np, last, 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
    expect("the last word", memory[last], (me + np - 1) % np + 1);
    MPI_Win_free(&win);
}
