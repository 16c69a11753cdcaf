// Counts k-mers of a made-up genome in a table that is spread over the ranks. Work is handed out by a shared
// counter, and every k-mer is one accumulate. Nothing here knows of Farside.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { k = 8, kmers = 1 << (2 * k), reads = 20000, read_length = 150 };

// Calls count(kmer, context) for each k-mer of a read.
static void scan(int64_t read, void (*count)(int, void*), void* context) {
    uint64_t state = (uint64_t)read;
    unsigned kmer = 0;
    for (int at = 1; at <= read_length; ++at) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        kmer = (kmer << 2 | (unsigned)(state >> 62)) % kmers;
        if (at >= k) count((int)kmer, context);
    }
}

static int rank, ranks;

static void count_remotely(int kmer, void* table) {
    static const int64_t one = 1;
    MPI_Accumulate(&one, 1, MPI_INT64_T, kmer % ranks, kmer / ranks, 1, MPI_INT64_T, MPI_SUM,
                   *(MPI_Win*)table);
}

static void uncount_own(int kmer, void* counts) {
    if (kmer % ranks == rank) --((int64_t*)counts)[kmer / ranks];
}

int main(void) {
    static int64_t counts[kmers];
    int64_t* next_read = NULL;
    MPI_Win table, queue;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Win_create(counts, sizeof counts, sizeof counts[0], MPI_INFO_NULL, MPI_COMM_WORLD, &table);
    MPI_Win_allocate(64, sizeof *next_read, MPI_INFO_NULL, MPI_COMM_WORLD, &next_read, &queue);
    *next_read = 0;
    MPI_Barrier(MPI_COMM_WORLD);

    const double start = MPI_Wtime();
    MPI_Win_lock_all(0, table);
    MPI_Win_lock_all(0, queue);
    for (int64_t one = 1, read = 0;;) {
        MPI_Fetch_and_op(&one, &read, MPI_INT64_T, 0, 0, MPI_SUM, queue);
        MPI_Win_flush(0, queue);
        if (read >= reads) break;
        scan(read, count_remotely, &table);
    }
    MPI_Win_unlock_all(queue);
    MPI_Win_unlock_all(table);
    MPI_Barrier(MPI_COMM_WORLD);
    const double seconds = MPI_Wtime() - start;
    MPI_Win_free(&queue);
    MPI_Win_free(&table);

    int wrong = 0;
    for (int64_t read = 0; read < reads; ++read) scan(read, uncount_own, counts);
    for (int at = 0; at < kmers; ++at) wrong |= counts[at] != 0;
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("%d k-mers counted in %.3f s, %s\n", reads * (read_length - k + 1), seconds,
               wrong ? "and the counts are WRONG" : "all counts right");
    }
    MPI_Finalize();
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
