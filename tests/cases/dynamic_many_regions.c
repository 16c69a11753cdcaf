// A dynamic window must hold 300 separate regions at once with no tuning. The standard
// lets attach fail for lack of resources; the product promises no small fixed limit.
// ranks: 2
#include <mpi.h>
#include <stdlib.h>

#include "expect.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    enum { N = 300, GAP = 2048 };
    long *pool = calloc(N * GAP, sizeof(long)), value[N];
    MPI_Aint mine[N], theirs[N];
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int i = 0; i < N; i++) {
        MPI_Win_attach(win, pool + i * GAP, sizeof(long));
        MPI_Get_address(pool + i * GAP, &mine[i]);
        value[i] = i + 1;
    }
    MPI_Sendrecv(mine, N, MPI_AINT, 1 - me, 0, theirs, N, MPI_AINT, 1 - me, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Win_fence(0, win);
    for (int i = 0; i < N; i++) MPI_Put(&value[i], 1, MPI_LONG, 1 - me, theirs[i], 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < N; i++) {
        expect("region value", pool[i * GAP], i + 1);
        MPI_Win_detach(win, pool + i * GAP);
    }
    MPI_Win_free(&win);
    free(pool);
    MPI_Finalize();
    return 0;
}
