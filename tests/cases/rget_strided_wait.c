// Once MPI_Wait returns for an MPI_Rget, the data must be in the origin buffer with no
// flush, for every mix of contiguous and strided layouts.
// ranks: 2
#include <mpi.h>
#include <stdlib.h>

#include "expect.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    enum { N = 50 };
    int *mem, got[3 * N];
    MPI_Datatype strided;
    MPI_Type_vector(N, 1, 3, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Alloc_mem(sizeof got, MPI_INFO_NULL, &mem);
    for (int i = 0; i < 3 * N; i++) mem[i] = 1000 * me + i;
    MPI_Win win;
    MPI_Win_create(mem, sizeof got, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_lock_all(0, win);
    for (int mix = 0; mix < 4; mix++) {
        int here = mix & 1, there = mix & 2;
        MPI_Request req;
        for (int i = 0; i < 3 * N; i++) got[i] = -1;
        MPI_Rget(got, here ? 1 : N, here ? strided : MPI_INT, 1 - me, 0, there ? 1 : N,
                 there ? strided : MPI_INT, win, &req);
        MPI_Wait(&req, MPI_STATUS_IGNORE);
        for (int i = 0; i < N; i++) {
            expect("element after wait", got[here ? 3 * i : i], 1000 * (1 - me) + (there ? 3 * i : i));
        }
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Free_mem(mem);
    MPI_Type_free(&strided);
    MPI_Finalize();
    return 0;
}
