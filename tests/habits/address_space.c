// Freed memory gives its address space back, in neighbours too, and its room under `ulimit -f`.
#include <string.h>
#include <sys/resource.h>

#include "mapped_bytes.h"
#include "windows_in_turn.h"

static const long MB = 1 << 20;

static void limit(int resource, long bytes) {
    expect("setrlimit", setrlimit(resource, &(struct rlimit){bytes, bytes}), 0);
}

// The neighbours map each block only as they put into it.
static void attach_in_turn(void) {
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (long size = 100 * MB; size <= 300 * MB; size += 40 * MB) {
        char* block = NULL;
        MPI_Aint own = 0;
        MPI_Aint next = 0;
        MPI_Alloc_mem(size, MPI_INFO_NULL, &block);
        MPI_Win_attach(win, block, size);
        MPI_Get_address(block + size - 1, &own);
        MPI_Sendrecv(&own, 1, MPI_AINT, (me + np - 1) % np, 0, &next, 1, MPI_AINT, (me + 1) % np, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Win_fence(0, win);
        MPI_Put("x", 1, MPI_CHAR, (me + 1) % np, next, 1, MPI_CHAR, win);
        MPI_Win_fence(0, win);
        expect("the last byte", block[size - 1], 'x');
        MPI_Win_detach(win, block);
        MPI_Free_mem(block);
    }
    MPI_Win_free(&win);
}

static void free_in_turn(void) {
    use_window(64);
    const long start = mapped_bytes();
    limit(RLIMIT_AS, start + (np * 302 + 160) * MB);  // With room for a thread and its heap.
    limit(RLIMIT_FSIZE, 340 * MB);
    for (long size = 20 * MB; size <= 300 * MB; size += 40 * MB) use_window(size);
    expect("whether windows keep address space", mapped_bytes() - start > 70 * MB, 0);
    attach_in_turn();
    expect("whether attachments keep address space", mapped_bytes() - start > 160 * MB, 0);

    // The host has a file for each window, and so has room.
    char* memory = NULL;
    MPI_Win win;
    MPI_Win_allocate(me == 1 ? 300 * MB : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    use_window(40 * MB);
    MPI_Win_free(&win);
}

static void leave_small_blocks_behind(void) {
    enum { ROUNDS = 8 };
    void* filler = NULL;
    void* small[ROUNDS];
    MPI_Alloc_mem(23 * MB, MPI_INFO_NULL, &filler);  // Most of the first segment.
    const long start = mapped_bytes();
    for (int round = 0; round < ROUNDS; round++) {
        void* large = NULL;
        MPI_Alloc_mem((41 + 2 * round) * MB - MB / 2, MPI_INFO_NULL, &large);
        MPI_Alloc_mem(MB, MPI_INFO_NULL, &small[round]);
        MPI_Free_mem(large);
    }
    expect("whether small blocks keep large segments", mapped_bytes() - start > 100 * MB, 0);
    for (int round = 0; round < ROUNDS; round++) MPI_Free_mem(small[round]);
    MPI_Free_mem(filler);
}

// Rank 0 maps a block of rank 1, which detaches it.
static char* lend_block(MPI_Win win) {
    char* block = NULL;
    if (me == 1) MPI_Alloc_mem(300 * MB, MPI_INFO_NULL, &block);
    if (me == 1) MPI_Win_attach(win, block, 300 * MB);
    MPI_Aint address = (MPI_Aint)block;
    MPI_Bcast(&address, 1, MPI_AINT, 1, MPI_COMM_WORLD);
    MPI_Win_fence(0, win);
    if (me == 0) MPI_Put("x", 1, MPI_CHAR, 1, address, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    if (me == 1) MPI_Win_detach(win, block);
    return block;
}

static void leave_attachments_behind(void) {
    void* memory = NULL;
    MPI_Win other;
    MPI_Win win;
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &other);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    const long start = mapped_bytes();
    char* block = lend_block(win);
    MPI_Win_free(&win);
    if (me == 0) expect("whether another window keeps an attachment", mapped_bytes() - start > 200 * MB, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == 1) MPI_Free_mem(block);

    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    block = lend_block(win);
    if (me == 1) MPI_Free_mem(block);
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == 0) {
        limit(RLIMIT_AS, mapped_bytes() + 100 * MB);
        MPI_Alloc_mem(300 * MB, MPI_INFO_NULL, &block);
        MPI_Free_mem(block);
    }
    MPI_Win_free(&win);
    MPI_Win_free(&other);
}

// Farside has room for itself and two neighbours, and then leaves that to the program.
static void have_no_room_for_neighbours(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    const long start = mapped_bytes();
    limit(RLIMIT_AS, start + 120 * MB);
    use_window(64);
    expect("whether neighbours stay mapped", mapped_bytes() - start > 64 * MB, 0);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    if (strcmp(argv[1], "no-room") == 0) {
        have_no_room_for_neighbours();
    } else if (strcmp(argv[1], "leftovers") == 0) {
        leave_small_blocks_behind();
        leave_attachments_behind();
    } else {
        free_in_turn();
    }
    MPI_Finalize();
    return 0;
}
