#pragma once

#include <mpi.h>
#include <stdio.h>  // NOLINT(modernize-deprecated-headers): most of its users are C.

static int me, np;

static void expect(const char* what, long long got, long long want) {
    if (got == want) return;
    fprintf(stderr, "WRONG on rank %d: %s is %lld, expected %lld\n", me, what, got, want);
    MPI_Abort(MPI_COMM_WORLD, 1);
}
