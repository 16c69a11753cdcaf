// Makes calls whose statistics are known, for counted.sh.
#include <mpi.h>
#include <stdlib.h>

enum { words = 1 << 18, calls = 1500 };

static void use(MPI_Win win, int peer, double* buffer) {
    MPI_Datatype every_other;
    MPI_Request request;
    const long one = 1;
    long old = 0;
    MPI_Type_vector(100, 1, 2, MPI_DOUBLE, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Win_lock_all(0, win);
    for (int call = 0; call < calls; ++call) {
        MPI_Put(buffer, 1, MPI_DOUBLE, peer, 0, 1, MPI_DOUBLE, win);
        MPI_Win_flush(peer, win);
    }
    MPI_Put(buffer, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, 1, MPI_DOUBLE, win);
    MPI_Rget(buffer, words, MPI_DOUBLE, peer, 0, words, MPI_DOUBLE, win, &request);
    MPI_Wait(&request,
             MPI_STATUS_IGNORE);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): it lacks MPI_Rget.
    MPI_Rget(buffer, 1, MPI_DOUBLE, peer, 0, 1, MPI_DOUBLE, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    MPI_Accumulate(buffer, 100, MPI_DOUBLE, peer, 2, 1, every_other, MPI_SUM, win);
    MPI_Fetch_and_op(&one, &old, MPI_LONG, peer, 1, MPI_SUM, win);
    MPI_Win_unlock_all(win);
    MPI_Type_free(&every_other);
}

int main(void) {
    int rank = 0, size = 0;
    double *buffer = calloc(words, sizeof *buffer), *own = calloc(words, sizeof *own), *given = NULL;
    MPI_Win win, earlier;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 1) MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &earlier);
    MPI_Win_create(own, words * sizeof *own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (rank == size - 1) MPI_Win_set_name(win, "a\"b\\{}%s\n\033[31m\xff");
    use(win, (rank + 1) % size, buffer);
    MPI_Win_free(&win);

    for (int window = 0; window < 1099 * (rank == 1); ++window) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &win);
        MPI_Win_free(&win);
    }
    // This one is never freed.
    MPI_Win_allocate(words * sizeof *own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &given, &win);
    use(win, (rank + 1) % size, buffer);
    free(buffer);
    free(own);
    return MPI_Finalize();
}
