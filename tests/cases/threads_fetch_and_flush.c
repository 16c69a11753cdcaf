// Under MPI_THREAD_MULTIPLE, threads sharing one lock_all epoch must be able to fetch-and-add
// and flush concurrently without losing an update. Link with -pthread.
// ranks: 2
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

#include "expect.h"

enum { THREADS = 3, ROUNDS = 50 };
static MPI_Win win;

static void* count_up(void* unused) {
    long one = 1, last = -1, got;
    for (int i = 0; i < ROUNDS; i++, last = got) {
        MPI_Fetch_and_op(&one, &got, MPI_LONG, 1 - me, 0, MPI_SUM, win);
        MPI_Win_flush(1 - me, win);
        expect("fetched values rise", got > last, 1);
    }
    return unused;
}

int main(int argc, char** argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    expect("thread level is MULTIPLE", level == MPI_THREAD_MULTIPLE, 1);
    long* mem;
    MPI_Alloc_mem(64, MPI_INFO_NULL, &mem);
    mem[0] = 0;
    MPI_Win_create(mem, 64, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_lock_all(0, win);
    pthread_t thread[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&thread[i], NULL, count_up, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(thread[i], NULL);
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, me, 0, win);
    expect("counter", mem[0], THREADS * ROUNDS);
    MPI_Win_unlock(me, win);
    MPI_Win_free(&win);
    MPI_Free_mem(mem);
    MPI_Finalize();
    return 0;
}
