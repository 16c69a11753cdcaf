// A rank may expose zero bytes, and operations with a zero count or an empty datatype
// must succeed, complete their requests and change nothing.
// ranks: 2
#include <mpi.h>
#include <stdlib.h>

#include "expect.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    int *mem, src = 7, got = -1;
    MPI_Datatype nothing;
    MPI_Type_contiguous(0, MPI_INT, &nothing);
    MPI_Type_commit(&nothing);
    MPI_Win win;
    MPI_Win_allocate(me ? 64 : 0, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &mem, &win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, me, 0, win);
    if (me) mem[0] = 3;
    MPI_Win_unlock(me, win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, win);
    for (int k = 0; k < 2; k++) {
        MPI_Datatype type = k ? nothing : MPI_INT;  // k == 0: no elements; k == 1: one empty element
        MPI_Request req[3];
        MPI_Put(&src, k, type, 1 - me, 0, k, type, win);
        MPI_Get(&got, k, type, 1 - me, 0, k, type, win);
        MPI_Rput(&src, k, type, 1 - me, 0, k, type, win, &req[0]);
        MPI_Rget(&got, k, type, 1 - me, 0, k, type, win, &req[1]);
        MPI_Raccumulate(&src, 0, MPI_INT, 1 - me, 0, 0, MPI_INT, MPI_SUM, win, &req[2]);
        MPI_Status status[3];
        MPI_Waitall(3, req, status);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    expect("origin buffer", got, -1);
    MPI_Win_lock(MPI_LOCK_SHARED, me, 0, win);
    if (me) expect("window element", mem[0], 3);
    MPI_Win_unlock(me, win);
    MPI_Win_free(&win);
    MPI_Type_free(&nothing);
    MPI_Finalize();
    return 0;
}
