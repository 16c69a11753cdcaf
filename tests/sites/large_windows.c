// Allocates windows of 256 MB a rank in each way, fills them, and gets the last byte of the next rank's.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { bytes = 256 << 20 };
static int rank, size;

static void use(char* memory, MPI_Win win) {
    const int next = (rank + 1) % size;
    char got = 0;
    memset(memory, rank + 1, bytes);
    MPI_Win_fence(0, win);
    MPI_Get(&got, 1, MPI_CHAR, next, bytes - 1, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    if (got != next + 1) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Win_free(&win);
}

int main(void) {
    char* memory = NULL;
    MPI_Win win;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    use(memory, win);
    MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    use(memory, win);
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory);
    MPI_Win_create(memory, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    use(memory, win);
    MPI_Free_mem(memory);
    if (rank == 0) puts("All windows are right.");
    return MPI_Finalize();
}
