// Memory may be freed with pages that are read-only, in its owner or in a neighbour, and later memory is
// writable.
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "../cases/expect.h"

enum { PAGE = 65536, BYTES = 4 * PAGE };

static char* first_page(char* base) { return base + (PAGE - (uintptr_t)base % PAGE) % PAGE; }

static void share_table(int owner_protects) {
    char* base = NULL;
    MPI_Aint size = 0;
    int unit = 0;
    MPI_Win win;
    MPI_Win_allocate_shared(me == 0 ? BYTES + PAGE : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_shared_query(win, 0, &size, &unit, &base);
    char* table = first_page(base);
    for (int writer = 0; writer < np; writer++) {
        MPI_Win_fence(0, win);
        if (me == writer) memset(table, writer + 1, BYTES);
    }
    MPI_Win_fence(0, win);
    if (me != 0 || owner_protects) expect("mprotect", mprotect(table, BYTES, PROT_READ), 0);
    expect("an entry", table[BYTES / 2], np);
    MPI_Win_free(&win);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    for (int round = 0; round < 4; round++) share_table(round % 2);
    for (int round = 0; round < 2; round++) {
        char* block = NULL;
        MPI_Alloc_mem(BYTES + PAGE, MPI_INFO_NULL, &block);
        memset(block, 1, BYTES + PAGE);
        expect("mprotect", mprotect(first_page(block), BYTES, PROT_NONE), 0);
        MPI_Free_mem(block);
    }
    MPI_Finalize();
    return 0;
}
