// The program's descriptors are its own. The argument says what the last rank does with them:
//   streams    closes 0, 1 and 2, and goes on printing
//   replaced   puts a file of its own in the place of Farside's shared memory
//   exhausted  uses them all up before its first one-sided call
//   none-left  has none left when it must map a neighbour's memory
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "windows_in_turn.h"

enum { MOST = 256 };

static void close_streams(void) {
    const int errors = dup(STDERR_FILENO);
    for (int stream = 0; stream < 3 && me == np - 1; stream++) close(stream);
    long* memory = NULL;
    MPI_Win win;
    MPI_Win_allocate(1000 * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    for (int index = 0; index < 1000; index++) memory[index] = index;
    use_window(40 << 20);
    int open_streams = 0;
    if (me == np - 1) {
        for (int step = 0; step < 50000; step++) printf("step %d of a talkative solver\n", step);
        fflush(stdout);
        for (int stream = 0; stream < 3; stream++) open_streams += fcntl(stream, F_GETFD) >= 0;
    }
    dup2(errors, STDERR_FILENO);
    expect("the number of streams that are open again", open_streams, 0);
    for (int index = 0; index < 1000; index++) expect("a word of the window", memory[index], index);
    MPI_Win_free(&win);
}

static int descriptor_of_arena(void) {
    for (int number = 0; number < MOST; number++) {
        char path[32];
        char target[64] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", number);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "memfd:farside")) return number;
    }
    return -1;
}

static void replace_arena(void) {
    use_window(4096);
    const int number = descriptor_of_arena();
    expect("whether the arena is found", number >= 0, 1);
    FILE* own = tmpfile();
    expect("write", write(fileno(own), "results", 7), 7);
    if (me == np - 1) dup2(fileno(own), number);
    char* block = NULL;
    MPI_Alloc_mem(100 << 20, MPI_INFO_NULL, &block);
    memset(block, 1, 1 << 20);
    MPI_Free_mem(block);
    use_window(1 << 20);
    use_window(40 << 20);
    struct stat file;
    fstat(fileno(own), &file);
    expect("the size of the program's file", file.st_size, 7);
    expect("the position in it", lseek(fileno(own), 0, SEEK_CUR), 7);
    fclose(own);
}

// The host needs no descriptor for MPI_Alloc_mem, and has them back for the window.
static void exhaust(void) {
    int taken[MOST];
    int count = 0;
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    if (me == np - 1) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST, before.rlim_max});
        while (count < MOST && (taken[count] = dup(STDERR_FILENO)) >= 0) count++;
    }
    char* block = NULL;
    MPI_Alloc_mem(64, MPI_INFO_NULL, &block);
    MPI_Free_mem(block);
    while (count > 0) close(taken[--count]);
    setrlimit(RLIMIT_NOFILE, &before);
    use_window(4096);
}

static void have_none_left(void) {
    use_window(4096);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    char* block = NULL;
    MPI_Win win;
    MPI_Alloc_mem(100 << 20, MPI_INFO_NULL, &block);
    if (me == np - 1) setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max});
    MPI_Win_create(block, 100 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    setrlimit(RLIMIT_NOFILE, &before);
    MPI_Win_free(&win);
    MPI_Free_mem(block);
}

int main(int argc, char** argv) {
    const char* what = argv[1];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    if (strcmp(what, "streams") == 0) {
        MPI_Barrier(MPI_COMM_WORLD);  // The host opens its connections.
        close_streams();
    } else if (strcmp(what, "replaced") == 0) {
        replace_arena();
    } else if (strcmp(what, "none-left") == 0) {
        have_none_left();
    } else {
        exhaust();
    }
    MPI_Finalize();
    return 0;
}
