// A PMPI profiler that ends the job at any window that Farside does not serve. It reports the first window
// on standard error, so that a test can tell that it has looked at one.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int checked(int result, const MPI_Win* win) {
    static int reported;
    char transports[64] = "";
    int found = 0;
    MPI_Info info;
    if (result != MPI_SUCCESS) return result;
    PMPI_Win_get_info(*win, &info);
    PMPI_Info_get(info, "farside_transports", sizeof transports - 1, transports, &found);
    PMPI_Info_free(&info);
    if (!found) {
        fprintf(stderr, "assert_served: the host has a window\n");
        abort();
    }
    if (!reported++) fprintf(stderr, "assert_served: %s\n", transports);
    return result;
}

int MPI_Win_create(void* base, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, MPI_Win* win) {
    return checked(PMPI_Win_create(base, size, disp_unit, info, comm, win), win);
}

int MPI_Win_allocate(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void* baseptr,
                     MPI_Win* win) {
    return checked(PMPI_Win_allocate(size, disp_unit, info, comm, baseptr, win), win);
}

int MPI_Win_allocate_shared(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void* baseptr,
                            MPI_Win* win) {
    return checked(PMPI_Win_allocate_shared(size, disp_unit, info, comm, baseptr, win), win);
}

int MPI_Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win* win) {
    return checked(PMPI_Win_create_dynamic(info, comm, win), win);
}
