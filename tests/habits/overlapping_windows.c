// Atomics on one counter exclude each other, through whichever window. Each of two ranks uses another.
#include <string.h>

#include "../cases/expect.h"

// The counter lies in another granule of each window.
enum { BYTES = 200000, COUNTER = 140000, SHIFT = 100000 };

struct way {
    MPI_Win win;
    int rank;
    MPI_Aint at;
};

static void count(const char* what, const volatile long* counter, struct way first, struct way second) {
    const struct way own = me == 0 ? first : second;
    const long one = 1;
    const long start = counter != NULL ? *counter : 0;
    long added = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, own.win);
    for (const double end = MPI_Wtime() + 0.1; MPI_Wtime() < end; added++) {
        long old = 0;
        MPI_Fetch_and_op(&one, &old, MPI_LONG, own.rank, own.at, MPI_SUM, own.win);
        MPI_Win_flush(own.rank, own.win);
    }
    MPI_Win_unlock_all(own.win);
    MPI_Allreduce(MPI_IN_PLACE, &added, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (counter != NULL) expect(what, *counter - start, added);
    MPI_Barrier(MPI_COMM_WORLD);
}

// `memory` is this rank's in the window that `first` goes through.
static void count_through_others(char* memory, struct way first) {
    const long* counter = me == first.rank ? (long*)(memory + COUNTER) : NULL;
    MPI_Win created;
    MPI_Win dynamic;
    MPI_Aint address = 0;
    MPI_Win_create(memory + SHIFT, BYTES - SHIFT, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &created);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &dynamic);
    MPI_Win_attach(dynamic, memory, BYTES);
    MPI_Get_address(memory + COUNTER, &address);
    MPI_Bcast(&address, 1, MPI_AINT, first.rank, MPI_COMM_WORLD);
    count("the count with a created window", counter, first,
          (struct way){created, first.rank, COUNTER - SHIFT});
    count("the count with a dynamic window", counter, first, (struct way){dynamic, first.rank, address});
    MPI_Win_detach(dynamic, memory);
    MPI_Win_free(&dynamic);
    MPI_Win_free(&created);
}

// Rank 0 exposes the parts of both, so a window's first byte does not tell whose the counter is.
static void count_across_parts(MPI_Win shared) {
    char* whole = NULL;
    MPI_Aint size = 0;
    int unit = 0;
    MPI_Win_shared_query(shared, 0, &size, &unit, &whole);
    const long* counter = (long*)(whole + BYTES + COUNTER);
    MPI_Win win;
    MPI_Win_create(whole, me == 0 ? 2 * BYTES : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    count("the count through all parts", counter, (struct way){win, 0, BYTES + COUNTER},
          (struct way){shared, 1, COUNTER});
    MPI_Win_free(&win);

    // Each in turn attaches the block, and both reach it there: the one itself, and the other by asking it.
    for (int attacher = 0; attacher < 2; attacher++) {
        MPI_Aint address = (MPI_Aint)counter;
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        if (me == attacher) MPI_Win_attach(win, whole, (MPI_Aint)2 * BYTES);
        MPI_Bcast(&address, 1, MPI_AINT, attacher, MPI_COMM_WORLD);
        const struct way attached = {win, attacher, address};
        count("the count of rank 0 through an attachment", counter, attached,
              (struct way){shared, 1, COUNTER});
        count("the count of rank 1 through an attachment", counter, (struct way){shared, 1, COUNTER},
              attached);
        MPI_Win_free(&win);
    }
}

// Rank 1 shows rank 2 memory that it shares with rank 0, whom rank 2 has never met.
static void expose_to_stranger(void) {
    MPI_Comm low;
    MPI_Comm high;
    MPI_Comm_split(MPI_COMM_WORLD, me == 2, 0, &low);
    MPI_Comm_split(MPI_COMM_WORLD, me == 0, 0, &high);
    char* memory = NULL;
    MPI_Win shared;
    MPI_Win created;
    MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, low, &memory, &shared);
    MPI_Win_create(memory, 64, 1, MPI_INFO_NULL, high, &created);
    MPI_Win_free(&created);
    MPI_Win_free(&shared);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    if (argc > 1 && strcmp(argv[1], "stranger") == 0) {
        expose_to_stranger();
        return MPI_Finalize();
    }
    char* memory = NULL;
    MPI_Win win;
    MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &memory);
    *(long*)(memory + COUNTER) = 0;
    MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    count_through_others(memory, (struct way){win, 0, COUNTER});
    MPI_Win_free(&win);
    MPI_Free_mem(memory);

    MPI_Win_allocate_shared(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    count_through_others(memory, (struct way){win, 1, COUNTER});
    count_across_parts(win);
    // Both ranks expose the part of rank 1.
    MPI_Win aliased;
    MPI_Aint size = 0;
    int unit = 0;
    MPI_Win_shared_query(win, 1, &size, &unit, &memory);
    MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &aliased);
    count("the count through another rank", (long*)(memory + COUNTER), (struct way){aliased, 0, COUNTER},
          (struct way){win, 1, COUNTER});
    MPI_Win_free(&aliased);
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}
