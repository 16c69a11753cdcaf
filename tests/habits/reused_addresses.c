// Addresses that have been freed may come back with other pages, and nothing may still lead to the old ones.
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../cases/expect.h"

enum { LARGE = 100 << 20, PAGE = 65536 };

// The block is freed while it is attached.
static void put_where_a_block_was(int attaches_again) {
    char* freed = NULL;
    char* other = NULL;
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (me == 1) {
        MPI_Alloc_mem(LARGE, MPI_INFO_NULL, &freed);
        MPI_Win_attach(win, freed, LARGE);
        MPI_Free_mem(freed);
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        expect("mmap", mmap(freed, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0) == freed, 1);
        if (attaches_again) MPI_Win_attach(win, freed, PAGE);
        MPI_Alloc_mem(LARGE, MPI_INFO_NULL, &other);
    }
    MPI_Aint address = (MPI_Aint)freed;
    MPI_Bcast(&address, 1, MPI_AINT, 1, MPI_COMM_WORLD);
    MPI_Win_fence(0, win);
    if (me == 0) MPI_Put("x", 1, MPI_CHAR, 1, address, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    if (me != 1) return;
    expect("the byte that was named", *freed, 'x');
    expect("the other block", *other, 0);
    MPI_Free_mem(other);
    munmap(freed, PAGE);
}

static uintptr_t registered;

// A host that caches registrations hears of their end in this way.
int madvise(void* addr, size_t len, int advice) {
    if ((advice == MADV_DONTNEED || advice == MADV_REMOVE) && registered - (uintptr_t)addr < len)
        registered = 0;
    return (int)syscall(SYS_madvise, addr, len, advice);
}

static void register_neighbours_part(MPI_Aint bytes, const char* is_apart) {
    char* memory = NULL;
    int unit = 0;
    MPI_Info info;
    MPI_Win win;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", is_apart);
    MPI_Win_allocate_shared(bytes, 1, info, MPI_COMM_WORLD, &memory, &win);
    MPI_Info_free(&info);
    MPI_Win_shared_query(win, 0, &bytes, &unit, &memory);
    registered = (uintptr_t)memory;
    MPI_Win_free(&win);
    // The owner keeps the pages of a small block for now.
    if (me == 1 || bytes > PAGE) expect("whether the host's registration lasts", registered != 0, 0);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    register_neighbours_part(64, "false");
    register_neighbours_part(4 << 20, "false");
    register_neighbours_part(4 << 20, "true");
    put_where_a_block_was(1);
    put_where_a_block_was(0);
    MPI_Finalize();
    return 0;
}
