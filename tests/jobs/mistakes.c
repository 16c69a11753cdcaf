// mistakes NAME [mended]: programs that are wrong and usually get away with it. Rank 1 counts its wrong
// rounds.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { rounds = 20, size = 64 };

int main(int argc, char** argv) {
    const char* name = argv[1];
    const int is_mended = argc > 2;
    const int polls = strcmp(name, "polls-last-byte") == 0;
    int rank = 0, wrong = 0;
    char data[size];
    volatile char* memory = NULL;
    MPI_Info info;
    MPI_Win win;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Info_create(&info);
    MPI_Info_set(info, "farside_strong_ordering", polls && is_mended ? "true" : "false");
    MPI_Win_allocate(size, 1, info, MPI_COMM_WORLD, &memory, &win);
    MPI_Info_free(&info);

    MPI_Win_lock_all(0, win);
    for (int round = 1; round <= rounds; ++round) {
        if (rank == 0) {
            memset(data, round, size);
            MPI_Put(data, size, MPI_CHAR, 1, 0, size, MPI_CHAR, win);
            if (strcmp(name, "reuses-buffer") == 0) {
                if (is_mended) MPI_Win_flush_local(1, win);
                memset(data, 0, size);
            }
            if (strcmp(name, "lacks-remote-flush") == 0) MPI_Win_flush_local(1, win);
            if (strstr(name, "lacks-") != name || is_mended) MPI_Win_flush(1, win);
        }
        if (!polls) MPI_Barrier(MPI_COMM_WORLD);
        while (polls && rank == 1 && __atomic_load_n(&memory[size - 1], __ATOMIC_ACQUIRE) != round)
            MPI_Win_sync(win);
        int is_wrong = 0;
        for (int at = 0; at < size && rank == 1; ++at) is_wrong |= memory[at] != round;
        wrong += is_wrong;
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_flush_all(win);
    }
    MPI_Win_unlock_all(win);
    if (rank == 1) printf("%d of %d rounds were wrong\n", wrong, rounds);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
