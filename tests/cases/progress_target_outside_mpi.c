// Lock, accumulate, put and unlock must finish while the target makes no MPI call.
// Needs strong (asynchronous) progress and the unified model: the standard promises
// neither, the product promises both.
// ranks: 2
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#include "expect.h"

// It races with the writer on purpose.
__attribute__((no_sanitize("thread"))) static char peek(const volatile char* flag) { return *flag; }

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    long *mem, five = 5;
    char raised = 1;
    MPI_Win win;
    MPI_Alloc_mem(64, MPI_INFO_NULL, &mem);
    mem[0] = mem[1] = 0;
    MPI_Win_create(mem, 64, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == 0) {
        usleep(100000);  // let the target leave the barrier
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Accumulate(&five, 1, MPI_LONG, 1, 1, 1, MPI_LONG, MPI_SUM, win);
        MPI_Win_unlock(1, win);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Put(&raised, 1, MPI_CHAR, 1, 0, 1, MPI_CHAR, win);
        MPI_Win_unlock(1, win);
    } else {
        volatile char* flag = (volatile char*)mem;
        for (int ms = 0; ms < 2500 && !peek(flag); ms++) usleep(1000);
        expect("flag (stalled until the target calls MPI)", peek(flag), 1);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, me, 0, win);
    expect("sum", mem[1], me == 1 ? 5 : 0);
    MPI_Win_unlock(me, win);
    MPI_Win_free(&win);
    MPI_Free_mem(mem);
    MPI_Finalize();
    return 0;
}
