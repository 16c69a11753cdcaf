// Hosts patch these calls of libc to keep their registration caches right. Making a window must leave the
// patches alone, and the environment too.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { call_count = 6, patch_bytes = 16 };

struct beginnings {
    char of_call[call_count][patch_bytes];
};

static struct beginnings read_beginnings(void) {
    const char* names[call_count] = {"mmap", "munmap", "mremap", "madvise", "shmdt", "brk"};
    void* libc = dlopen("libc.so.6", RTLD_LAZY);
    struct beginnings all;
    for (int call = 0; call < call_count; ++call) {
        const char* code = dlsym(libc, names[call]);
        for (int at = 0; at < patch_bytes; ++at) all.of_call[call][at] = code[at];
    }
    return all;
}

int main(void) {
    char transports[16] = "host";
    int found = 0;
    void* base = NULL;
    MPI_Win window;
    MPI_Info info;
    MPI_Init(NULL, NULL);
    const struct beginnings before = read_beginnings();
    const char* monitor = getenv("FI_MR_CACHE_MONITOR");
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    const struct beginnings after = read_beginnings();
    const int is_same =
        memcmp(&before, &after, sizeof before) == 0 && monitor == getenv("FI_MR_CACHE_MONITOR");

    MPI_Win_get_info(window, &info);
    MPI_Info_get(info, "farside_transports", sizeof transports - 1, transports, &found);
    MPI_Info_free(&info);
    printf("served by %s, with the hooks %s\n", transports, is_same ? "intact" : "displaced");
    MPI_Win_free(&window);
    MPI_Finalize();
    return !is_same;
}
