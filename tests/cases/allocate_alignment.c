// MPI_Win_allocate must return memory aligned for long double on every rank, even when
// other ranks ask for odd sizes. MPI-3.1 is silent on this; the product promises it.
// ranks: 3
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>

#include "expect.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    const int sizes[] = {16, 17, 20, 24, 40, 100, 4097};
    for (int i = 0; i < 7; i++) {
        void* mem;
        MPI_Win win;
        MPI_Win_allocate(sizes[(i + me) % 7], 1, MPI_INFO_NULL, MPI_COMM_WORLD, &mem, &win);
        expect("base misalignment", (int)((uintptr_t)mem % _Alignof(long double)), 0);
        MPI_Win_free(&win);
    }
    MPI_Finalize();
    return 0;
}
