// 2100 windows must be usable at the same time. The standard sets no minimum; the product
// promises not to spend one host communicator per window.
// ranks: 2
#include <mpi.h>
#include <stdlib.h>

#include "expect.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    enum { N = 2100 };
    static int cell[N];
    static MPI_Win win[N];
    for (int i = 0; i < N; i++) {
        MPI_Win_create(&cell[i], sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win[i]);
    }
    for (int i = N - 1; i >= 0; i -= 150) {
        MPI_Win_fence(0, win[i]);
        MPI_Put(&i, 1, MPI_INT, 1 - me, 0, 1, MPI_INT, win[i]);
        MPI_Win_fence(0, win[i]);
        expect("cell", cell[i], i);
    }
    for (int i = 0; i < N; i++) MPI_Win_free(&win[i]);
    MPI_Finalize();
    return 0;
}
