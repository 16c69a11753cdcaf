// A forked child has its own copy of MPI_Alloc_mem memory, as it was at the fork. A shared window stays
// shared.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cases/expect.h"

enum { LARGE = 200 << 20, LAST = LARGE - 1, PAGE = 65536 };

static char* allocate(MPI_Aint bytes) {
    char* block = NULL;
    MPI_Info aligned;
    MPI_Info_create(&aligned);
    MPI_Info_set(aligned, "mpi_minimum_memory_alignment", "65536");
    MPI_Alloc_mem(bytes, bytes == PAGE ? aligned : MPI_INFO_NULL, &block);
    MPI_Info_free(&aligned);
    return block;
}

// The kernel tells, where a store would crash.
static int is_writable(char* byte) {
    int ends[2];
    return pipe(ends) == 0 && write(ends[1], byte, 1) == 1 && read(ends[0], byte, 1) == 1;
}

static void fail_to_fork(void) {
    const struct sock_filter refuse_clone[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAGAIN),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {4, (struct sock_filter*)refuse_clone};
    // An emulator may have no filters.
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        return;
    const double start = MPI_Wtime();
    expect("a refused fork", fork(), -1);
    expect("its cause", errno, EAGAIN);
    expect("whether it waits for a child", MPI_Wtime() - start > 10, 0);
}

static void fork_with_no_descriptor_left(char* block) {
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max});
    *block = 42;
    const pid_t child = fork();
    if (child == 0) _exit(*block);
    *block = 43;
    fail_to_fork();
    setrlimit(RLIMIT_NOFILE, &before);
    int status = -1;
    waitpid(child, &status, 0);
    expect("what the child saw", WEXITSTATUS(status), 42);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    char* shared = NULL;
    MPI_Win win;
    char* small = allocate(8);
    MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &shared, &win);
    char* freed = allocate(100000);
    char* large = allocate(LARGE);
    char* table = allocate(PAGE);
    small[0] = small[1] = freed[5000] = large[LAST] = table[0] = shared[0] = 42;
    mprotect(table, PAGE, PROT_READ);

    int go[2];
    expect("pipe", pipe(go), 0);
    const pid_t child = fork();
    if (child == 0) {
        char sign = 0;
        struct rusage used;
        getrusage(RUSAGE_SELF, &used);
        const int is_right = read(go[0], &sign, 1) == 1 && small[0] == 42 && freed[5000] == 42 &&
                             large[LAST] == 42 && table[0] == 42 && !is_writable(table) &&
                             is_writable(small) && used.ru_maxrss < LARGE / 1024;
        small[1] = large[0] = shared[0] = 7;
        _exit(!is_right);
    }
    small[0] = large[LAST] = 43;
    MPI_Free_mem(freed);
    int status = -1;
    expect("write", write(go[1], "", 1), 1);
    waitpid(child, &status, 0);
    expect("the child's status", status, 0);
    expect("the parent's small block", small[1], 42);
    expect("the parent's large block", large[0] == 7, 0);
    expect("the shared window", shared[0], 7);
    fork_with_no_descriptor_left(small);
    MPI_Free_mem(table);
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}
