// The part of two_languages.f90 that is in C.
#include <mpi.h>

void exchange_in_c(MPI_Fint handle) {
    const int value = 42;
    int rank = 0;
    MPI_Win window = MPI_Win_f2c(handle);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_fence(0, window);
    MPI_Put(&value, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
}
