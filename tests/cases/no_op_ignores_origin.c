// With MPI_NO_OP the origin buffer, count and datatype are ignored, so null or unrelated
// values must be accepted by MPI_Get_accumulate and MPI_Rget_accumulate.
// ranks: 2
#include <mpi.h>
#include <stdlib.h>

#include "expect.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    double* mem;
    MPI_Alloc_mem(8 * sizeof(double), MPI_INFO_NULL, &mem);
    for (int i = 0; i < 8; i++) mem[i] = 10 * me + i;
    MPI_Datatype unused[2] = {MPI_BYTE, MPI_DATATYPE_NULL}, evens;
    MPI_Type_vector(4, 1, 2, MPI_DOUBLE, &evens);
    MPI_Type_commit(&evens);
    MPI_Win win;
    MPI_Win_create(mem, 8 * sizeof(double), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int k = 0; k < 2; k++) {
        double plain[8] = {0}, requested[8] = {0};
        MPI_Request req;
        MPI_Win_lock(MPI_LOCK_SHARED, 1 - me, 0, win);
        MPI_Get_accumulate(NULL, 0, unused[k], plain, 1, evens, 1 - me, 0, 1, evens, MPI_NO_OP, win);
        MPI_Rget_accumulate(NULL, 0, unused[k], requested, 1, evens, 1 - me, 0, 1, evens, MPI_NO_OP, win,
                            &req);
        MPI_Wait(&req, MPI_STATUS_IGNORE);
        MPI_Win_unlock(1 - me, win);
        for (int i = 0; i < 8; i++) {
            expect("plain result", (long long)plain[i], i % 2 ? 0 : 10 * (1 - me) + i);
            expect("request result", (long long)requested[i], i % 2 ? 0 : 10 * (1 - me) + i);
        }
    }
    MPI_Win_free(&win);
    MPI_Free_mem(mem);
    MPI_Type_free(&evens);
    MPI_Finalize();
    return 0;
}
