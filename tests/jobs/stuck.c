// stuck LOG: three ranks keep rank 0 in each kind of wait, until it has said so in that file.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char* log_path;
static char log_text[8192];
static MPI_Win win;
static int rank;

static void read_log(void) {
    FILE* file = fopen(log_path, "r");
    if (file == NULL) abort();
    log_text[fread(log_text, 1, sizeof log_text - 1, file)] = 0;
    fclose(file);
}

static void await_words(const char* words) {
    for (read_log(); strstr(log_text, words) == NULL; read_log()) usleep(5000);
}

static void touch(void) {
    long cell = 0;
    MPI_Get(&cell, 1, MPI_LONG, 2, 0, 1, MPI_LONG, win);
    MPI_Win_flush(2, win);
}

enum { all_shared = -1 };

static void hold_lock(int type, int holds, const char* words) {
    if (holds) type == all_shared ? MPI_Win_lock_all(0, win) : MPI_Win_lock(type, 2, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (holds) await_words(words), type == all_shared ? MPI_Win_unlock_all(win) : MPI_Win_unlock(2, win);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, win), MPI_Win_unlock(2, win);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void hold_up_lock_all(void) {
    if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) await_words("the locks of all ranks"), MPI_Win_unlock(2, win);
    if (rank == 0) MPI_Win_lock_all(0, win), MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void hold_lock_of_unnamed_window(void) {
    static long cell;
    MPI_Win unnamed;
    MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &unnamed);
    if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, unnamed);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) await_words("bytes here has waited 0.1 s for the lock"), MPI_Win_unlock(2, unnamed);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, unnamed), MPI_Win_unlock(2, unnamed);
    MPI_Win_free(&unnamed);
}

static void post_and_complete_late(void) {
    MPI_Group all, other;
    const int other_rank = 1 - rank;
    if (rank == 2) return;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &other_rank, &other);
    if (rank == 1) await_words("to call MPI_Win_post");
    MPI_Win_post(other, 0, win);
    MPI_Win_start(other, 0, win);
    if (rank == 1) await_words("to call MPI_Win_complete");
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    MPI_Group_free(&other);
    MPI_Group_free(&all);
}

static int is_stopped(int pid) {
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE* file = fopen(path, "r");
    if (file == NULL || fscanf(file, "%*s %*s %c", &state) != 1) abort();
    fclose(file);
    return state == 'T';
}

static void stop_target(void) {
    int pid = getpid();
    long cell = 0;
    MPI_Bcast(&pid, 1, MPI_INT, 2, MPI_COMM_WORLD);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_SHARED, 2, MPI_MODE_NOCHECK, win);
    MPI_Barrier(MPI_COMM_WORLD);
    // Rank 1 must need nothing more of rank 2, or nobody would continue that.
    if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        touch();  // Connecting would be another wait.
        for (kill(pid, SIGSTOP); !is_stopped(pid);) usleep(1000);
        MPI_Fetch_and_op(&cell, &cell, MPI_LONG, 2, 0, MPI_NO_OP, win);
        MPI_Win_flush_all(win);
        MPI_Win_unlock(2, win);
    }
    if (rank == 1) await_words("MPI_Win_flush_all"), kill(pid, SIGCONT);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
    static long cell;
    if (argc != 2) return 2;
    log_path = argv[1];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (freopen(rank == 0 ? log_path : "/dev/null", "w", stderr) == NULL) abort();
    setvbuf(stderr, NULL, _IONBF, 0);
    MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_name(win, "{}\n%s");

    hold_lock(all_shared, rank == 1, "rank 1 holds it shared");
    hold_lock(MPI_LOCK_EXCLUSIVE, rank == 1, "rank 1 holds it exclusively");
    hold_lock(MPI_LOCK_SHARED, rank > 0, "rank 1, rank 2 hold it shared");
    hold_up_lock_all();
    hold_lock_of_unnamed_window();
    post_and_complete_late();
    stop_target();
    for (int again = 0; again < 2; ++again) {
        if (rank == 2) await_words("MPI_Win_fence by"), usleep(again * 300000);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    }
    MPI_Win_free(&win);
    if (rank == 0) read_log(), fputs(log_text, stdout);
    return MPI_Finalize();
}
