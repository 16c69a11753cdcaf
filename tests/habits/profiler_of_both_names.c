// A profiler that works as Darshan does. It defines both names of a call, and finds the next PMPI_ one
// itself.
#define _GNU_SOURCE  // NOLINT: for RTLD_NEXT.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int PMPI_Init(int* argc, char*** argv) {
    int (*next)(int*, char***) = NULL;
    *(void**)&next = dlsym(RTLD_NEXT, "PMPI_Init");
    return next(argc, argv);
}

int PMPI_Finalize(void) {
    int (*next)(void) = NULL;
    *(void**)&next = dlsym(RTLD_NEXT, "PMPI_Finalize");
    fputs("the profiler sees the end\n", stderr);  // In one piece, as other ranks are writing too.
    return next();
}

int MPI_Init(int* argc, char*** argv) __attribute__((alias("PMPI_Init")));
int MPI_Finalize(void) __attribute__((alias("PMPI_Finalize")));
