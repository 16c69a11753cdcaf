// MPI_Free_mem refuses a window's own memory, wherever that lies, and does not hand it out again.
#include "../cases/expect.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int shared = 0; shared < 2; shared++) {
        long* memory = NULL;
        long* other = NULL;
        int class = MPI_SUCCESS;
        MPI_Win win;
        (shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(4096, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &memory,
                                                              &win);
        MPI_Error_class(MPI_Free_mem(memory), &class);
        expect("the error's class", class, MPI_ERR_BASE);
        MPI_Alloc_mem(4096, MPI_INFO_NULL, &other);
        *other = 42;
        MPI_Win_free(&win);
        expect("the other block", *other, 42);
    }
    MPI_Finalize();
    return 0;
}
