// A rank that can map no more of its neighbour's memory still takes part in windows that need no mapping on
// the host.
#include <farside/mpi_ext.h>
#include <string.h>
#include <sys/resource.h>

#include "mapped_bytes.h"

enum { MB = 1 << 20, LARGE = 100 * MB, FILLERS = 300, ATTACHMENTS = 20000, ROUNDS = 100 };

static int resource;
static struct rlimit usual;

static void run_short(int rank) {
    const rlim_t little = resource == RLIMIT_AS ? mapped_bytes() + 16L * MB : 0;
    if (me == rank) setrlimit(resource, &(struct rlimit){little, usual.rlim_max});
    MPI_Barrier(MPI_COMM_WORLD);
}

static void recover(void) { setrlimit(resource, &usual); }

// The first request makes a ring in the origin's memory, which the target must map.
static void request_after_filling_memory(void) {
    static long word;
    void* fillers[FILLERS + 1];
    MPI_Win win;
    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Alloc_mem((MPI_Aint)41 * MB, MPI_INFO_NULL, &fillers[FILLERS]);
    for (int each = 0; each < FILLERS; each++) MPI_Alloc_mem(MB / 8, MPI_INFO_NULL, &fillers[each]);
    run_short(1);
    MPI_Win_fence(0, win);
    if (me == 0) MPI_Put(&(const long){1}, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
    recover();
    expect("the word", word, me);
    MPI_Win_free(&win);
    for (int each = 0; each <= FILLERS; each++) MPI_Free_mem(fillers[each]);
}

// Room comes back halfway, and no accumulate may then overtake another.
static void replace_in_order(MPI_Win win, long* word) {
    static long values[ROUNDS];
    MPI_Aint address = (MPI_Aint)word;
    MPI_Bcast(&address, 1, MPI_AINT, 1, MPI_COMM_WORLD);
    run_short(0);
    MPI_Win_fence(0, win);
    for (int round = 0; me == 0 && round < ROUNDS; round++) {
        if (round == ROUNDS / 2) recover();
        values[round] = round + 1;
        MPI_Accumulate(&values[round], 1, MPI_LONG, 1, address, 1, MPI_LONG, MPI_REPLACE, win);
    }
    MPI_Win_fence(0, win);
    if (me == 1) expect("the last value", *word, ROUNDS);
}

static void use_attachments(void) {
    static long words[2 * ATTACHMENTS];
    long* block = NULL;
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Alloc_mem(LARGE, MPI_INFO_NULL, &block);
    MPI_Win_attach(win, block, LARGE);
    replace_in_order(win, block);

    // With the first segment full, the list of so many lies in another.
    void* filler = NULL;
    MPI_Alloc_mem((MPI_Aint)23 * MB + MB / 2, MPI_INFO_NULL, &filler);
    for (long each = 0; each < ATTACHMENTS; each++) MPI_Win_attach(win, &words[2 * each], sizeof(long));
    replace_in_order(win, words);
    MPI_Win_free(&win);
    MPI_Free_mem(filler);
    MPI_Free_mem(block);
}

static void notify(void) {
    long* word = NULL;
    MPI_Win win;
    MPI_Win_allocate(sizeof *word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &word, &win);
    Farside_Win_set_num_notify(win, MPI_INFO_NULL, me * FARSIDE_MAX_NUM_NOTIFY);
    run_short(0);
    MPI_Win_lock_all(0, win);
    if (me == 0) Farside_Put_notify(&(const long){1}, 1, MPI_LONG, 1, 0, 1, MPI_LONG, 7, win);
    if (me == 1) Farside_Win_wait_notify(win, 7, 1, NULL);
    MPI_Win_unlock_all(win);
    recover();
    expect("the notified word", *word, me);
    MPI_Win_free(&win);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    resource = strcmp(argv[1], "descriptors") == 0 ? RLIMIT_NOFILE : RLIMIT_AS;
    getrlimit(resource, &usual);
    request_after_filling_memory();
    use_attachments();
    notify();
    MPI_Finalize();
    return 0;
}
