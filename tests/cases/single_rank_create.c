// MPI_Win_create and MPI_Win_create_dynamic must work in a job of one process.
// ranks: 1
#include <mpi.h>
#include <stdlib.h>

#include "expect.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    static long mem[2];
    long add = 21;
    for (int dynamic = 0; dynamic < 2; dynamic++) {
        MPI_Aint at = 0;
        MPI_Win win;
        if (dynamic) {
            MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
            MPI_Win_attach(win, mem, sizeof mem);
            MPI_Get_address(mem, &at);
        } else {
            MPI_Win_create(mem, sizeof mem, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        }
        MPI_Win_fence(0, win);
        MPI_Accumulate(&add, 1, MPI_LONG, 0, at, 1, MPI_LONG, MPI_SUM, win);
        MPI_Win_fence(0, win);
        expect("sum", mem[0], 21 * (dynamic + 1));
        if (dynamic) MPI_Win_detach(win, mem);
        MPI_Win_free(&win);
    }
    MPI_Finalize();
    return 0;
}
