// Times the host's own calls in a program with no window, for scripts/compare-overhead. With an argument it
// only starts.
#include <mpi.h>
#include <stdio.h>

static int rank;
static double word, other_word;

static void round_trip(void) {
    if (rank == 0) MPI_Send(&word, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(&word, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&word, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
}

static void exchange_with(int peer) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(&other_word, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&word, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
}
static void exchange(void) { exchange_with(1 - rank); }
static void exchange_with_self(void) { exchange_with(rank); }
static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }
static void sum(void) { MPI_Allreduce(&word, &other_word, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }

static void report(const char* name, void (*step)(void)) {
    enum { rounds = 20, steps = 2000 };
    double best = 1e9;
    for (int round = 0; round < rounds; ++round) {
        barrier();
        const double start = MPI_Wtime();
        for (int done = 0; done < steps; ++done) step();
        const double took = MPI_Wtime() - start;
        if (took < best) best = took;
    }
    if (rank == 0) printf("%s, ns\t%.0f\n", name, best / steps * 1e9);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc == 1) {
        report("Round trip of 8 bytes", round_trip);
        report("Isend, Irecv and Waitall", exchange);
        report("The same, to the rank itself", exchange_with_self);
        report("Barrier", barrier);
        report("Allreduce of 8 bytes", sum);
    }
    return MPI_Finalize();
}
