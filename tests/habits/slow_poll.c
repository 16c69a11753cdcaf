// A rank that polls a flag with one-sided calls, however seldom, must let a send to its posted receive
// finish. The sender sets the flag after that. A quick loop just before must make no difference. ranks: 2
#include <unistd.h>

#include "../cases/expect.h"

static MPI_Win win;
static long* flag;

static void flush(void) { MPI_Win_flush(0, win); }
static void flush_local_all(void) { MPI_Win_flush_local_all(win); }
static void sync_window(void) { MPI_Win_sync(win); }
static void get_and_wait(void) {
    long unused = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Rget(&unused, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void raise_flag(int rank) {
    const long one = 1;
    MPI_Accumulate(&one, 1, MPI_LONG, rank, 0, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_flush(rank, win);
}

static void exchange(void (*poll)(void), int quick_polls) {
    static long turn = 0;
    long message = ++turn;
    if (me == 0) {
        while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) < turn) MPI_Win_sync(win);
        MPI_Ssend(&message, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
        raise_flag(1);
        return;
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&message, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, &request);
    for (int done = 0; done < quick_polls; ++done) poll();
    raise_flag(0);
    for (int polls = 0; __atomic_load_n(flag, __ATOMIC_ACQUIRE) < turn; ++polls) {
        expect("the message has taken 500 polls", polls == 500, 0);
        usleep(10000);
        poll();
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    MPI_Win_allocate(sizeof *flag, sizeof *flag, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &win);
    *flag = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, win);
    void (*const polls[])(void) = {flush, flush_local_all, sync_window, get_and_wait};
    for (size_t each = 0; each < sizeof polls / sizeof *polls; ++each) {
        exchange(polls[each], 0);
        exchange(polls[each], 20000);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
