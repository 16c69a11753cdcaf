// session_ends at-exit | without-exit | before-world | after-world: the host ends when it would without
// Farside, and windows work until then.
// ranks: 2
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../cases/expect.h"

static MPI_Session session;
static MPI_Comm comm;
static MPI_Win win;
static long memory[3];

static void make_window(MPI_Comm over) {
    MPI_Comm_rank(over, &me);
    MPI_Comm_size(over, &np);
    memory[2] = 5 + me;
    MPI_Win_create(memory, sizeof memory, sizeof *memory, MPI_INFO_NULL, over, &win);
}

// Rank 0 is in the host's call when rank 1 asks it, so its agent must answer.
static void use_and_free_window(MPI_Comm over) {
    long got[2] = {0};
    MPI_Datatype ends = MPI_DATATYPE_NULL;
    MPI_Datatype other = MPI_DATATYPE_NULL;
    MPI_Type_vector(2, 1, 2, MPI_LONG, &ends);
    MPI_Type_commit(&ends);
    MPI_Type_contiguous(2, MPI_LONG, &other);
    MPI_Type_commit(&other);  // Farside must now ask the host about the first.
    if (me == 1) usleep(50000);
    MPI_Win_lock(MPI_LOCK_SHARED, 1 - me, 0, win);
    MPI_Get(got, 2, MPI_LONG, 1 - me, 0, 1, ends, win);
    MPI_Win_unlock(1 - me, win);
    MPI_Allreduce(MPI_IN_PLACE, &got[1], 1, MPI_LONG, MPI_SUM, over);
    expect("the sum", got[1], 11);
    MPI_Type_free(&ends);
    MPI_Type_free(&other);
    MPI_Win_free(&win);
}

static void open_library(void) {
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "library", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    make_window(comm);
}

static void close_library(void) {
    use_and_free_window(comm);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    if (me == 1) usleep(100000);  // The launcher kills it if the other has gone without ending the host.
}

// Only rank 1 has a session, and it outlives the other's MPI_Finalize.
static int on_one_rank(int ends_before_world) {
    MPI_Init(NULL, NULL);
    make_window(MPI_COMM_WORLD);
    char name[] = "finalized-XXXXXX";
    if (me == 0) close(mkstemp(name));
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (me == 1) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    use_and_free_window(MPI_COMM_WORLD);
    if (me == 1 && ends_before_world) MPI_Session_finalize(&session);
    MPI_Finalize();
    if (me == 1 && !ends_before_world) MPI_Session_finalize(&session);
    if (me == 0) return unlink(name);
    while (access(name, F_OK) == 0) usleep(1000);
    return 0;
}

int main(int argc, char** argv) {
    const char* way = argc > 1 ? argv[1] : "";
    if (strcmp(way, "before-world") == 0) return on_one_rank(1);
    if (strcmp(way, "after-world") == 0) return on_one_rank(0);
    if (strcmp(way, "at-exit") == 0) {
        atexit(close_library);
        open_library();
        return 0;
    }
    open_library();
    close_library();
    _exit(0);
}
