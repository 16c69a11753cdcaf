// The pointer returned by MPI_Win_allocate must be the memory that peers reach at
// displacement 0, whatever the window size.
// ranks: 2
#include <mpi.h>
#include <stdlib.h>

#include "expect.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    for (int n = 1; n <= 9; n++) {
        long *mem, out[9];
        MPI_Win win;
        MPI_Win_allocate(n * (MPI_Aint)sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &mem, &win);
        for (int i = 0; i < n; i++) mem[i] = -1, out[i] = 100 * n + 10 * me + i;
        MPI_Win_fence(0, win);
        MPI_Put(out, n, MPI_LONG, 1 - me, 0, n, MPI_LONG, win);
        MPI_Win_fence(0, win);
        for (int i = 0; i < n; i++) expect("received element", mem[i], 100 * n + 10 * (1 - me) + i);
        MPI_Win_free(&win);
    }
    MPI_Finalize();
    return 0;
}
