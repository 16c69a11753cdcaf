// groups spawn | spawn-multiple | sessions | sessions-after-world: windows over groups that are not from
// MPI_COMM_WORLD.
#include <libgen.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The message is too large to arrive unless its sender, who waits in a fence, keeps the host going.
static void use_window(MPI_Comm comm) {
    enum { words = 1 << 19 };
    static long cell, message[words];
    int rank = 0, size = 0, found = 0;
    char transports[16] = "host";
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype one_long;
    MPI_Info info;
    MPI_Win win;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Type_contiguous(1, MPI_LONG, &one_long);
    MPI_Type_commit(&one_long);
    const long value = cell = rank + 1;
    MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, comm, &win);
    MPI_Win_fence(0, win);
    if (rank > 0) MPI_Accumulate(&value, 1, one_long, 0, 0, 1, one_long, MPI_SUM, win);
    MPI_Datatype scattered;
    MPI_Type_vector(words / 2, 1, 2, MPI_LONG, &scattered);
    MPI_Type_commit(&scattered);
    if (rank == 0) MPI_Isend(message, 1, scattered, size - 1, 0, comm, &request);
    if (rank == size - 1) MPI_Recv(message, 1, scattered, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);

    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, "farside_transports", sizeof transports - 1, transports, &found);
    MPI_Info_free(&info);
    if (rank == 0) printf("%d ranks on %s add up to %ld\n", size, transports, cell);
    fflush(stdout);
    MPI_Win_free(&win);
    MPI_Type_free(&scattered);
    MPI_Type_free(&one_long);
}

static int spawn(char** argv) {
    MPI_Comm others, merged;
    MPI_Init(NULL, NULL);
    MPI_Comm_get_parent(&others);
    const int is_child = others != MPI_COMM_NULL;
    char* arguments[] = {"spawn", "--stats", NULL};
    if (is_child && (argv[2] == NULL || strcmp(argv[2], arguments[1]) != 0)) abort();
    if (!is_child && strcmp(argv[1], "spawn") == 0) {
        use_window(MPI_COMM_WORLD);
        MPI_Comm_spawn(basename(argv[0]), arguments, 1, MPI_INFO_NULL, 1, MPI_COMM_WORLD, &others,
                       MPI_ERRCODES_IGNORE);
    } else if (!is_child) {
        MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
        char* directory = strdup(argv[0]);
        char* commands[] = {argv[0], basename(argv[0])};
        char** of_each[] = {arguments, arguments};
        const int counts[] = {1, 1};
        MPI_Info_create(&infos[1]);
        MPI_Info_set(infos[1], "path", dirname(directory));
        MPI_Comm_spawn_multiple(2, commands, of_each, counts, infos, 0, MPI_COMM_WORLD, &others,
                                MPI_ERRCODES_IGNORE);
        MPI_Info_free(&infos[1]);
        free(directory);
    }
    MPI_Intercomm_merge(others, is_child, &merged);
    use_window(merged);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&others);
    return MPI_Finalize();
}

#ifdef MPI_SESSION_NULL
static MPI_Session open_session(MPI_Comm* all) {
    MPI_Session session;
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "groups", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, all);
    MPI_Group_free(&group);
    return session;
}

// The other hosts crash in a session that begins after their last has ended.
static int host_can_restart(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    int major = 0;
    MPI_Get_library_version(version, &length);
    return sscanf(version, "MPICH Version: %d", &major) == 1 && major >= 5;
}

static int use_sessions(int after_world) {
    const int turns = host_can_restart() ? 2 : 1;
    if (after_world) MPI_Init(NULL, NULL), use_window(MPI_COMM_WORLD);
    for (int turn = 0; turn < turns; ++turn) {
        MPI_Comm all;
        MPI_Session session = open_session(&all);
        if (after_world && turn == 0) MPI_Finalize();
        int rank = 0;
        MPI_Comm some;
        MPI_Comm_rank(all, &rank);
        MPI_Comm_split(all, rank < 2, 0, &some);
        if (rank < 2) use_window(some);  // The others have none.
        MPI_Comm_free(&some);
        MPI_Comm_free(&all);
        MPI_Session_finalize(&session);
    }
    return 0;
}
#endif

int main(int argc, char** argv) {
    if (argc > 1 && strncmp(argv[1], "spawn", 5) == 0) return spawn(argv);
#ifdef MPI_SESSION_NULL
    if (argc > 1) return use_sessions(strcmp(argv[1], "sessions-after-world") == 0);
#endif
    return 2;
}
