// scenario NAME: small jobs whose ending or output is the thing to be tested.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

// Found only under `farside run`, which this program must not do without.
__attribute__((weak)) int Farside_Win_set_num_notify(MPI_Win window, MPI_Info info, int count);

static _Alignas(16) long cell;  // MPICH 4.0 puts to the wrong place in its own windows on other addresses.
static MPI_Win win;
static int rank, size;

static void exchange(void) {
    const long value = 40 + rank;
    MPI_Win_fence(0, win);
    MPI_Put(&value, 1, MPI_LONG, (rank + 1) % size, 0, 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
    if (cell != 40 + (rank + size - 1) % size) MPI_Abort(MPI_COMM_WORLD, 1);
    cell = 0;
}

static int exchange_during_finalize(MPI_Comm comm, int keyval, void* value, void* extra) {
    (void)comm, (void)keyval, (void)value, (void)extra;
    exchange();
    return MPI_SUCCESS;
}

static void report_server(void) {
    char transports[16] = "host";
    int found = 0;
    MPI_Info info;
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, "farside_transports", sizeof transports - 1, transports, &found);
    MPI_Info_free(&info);
    printf("rank %d is served by %s\n", rank, transports);
    fflush(stdout);
}

// The calls that Farside also defines must reach the host's window, and its requests.
static void use_everything_else(void) {
    int keyval = 0, found = 0;
    long *value = NULL, got = -1;
    MPI_Request request;
    MPI_Status status;
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, &keyval, NULL);
    MPI_Win_set_attr(win, keyval, &cell);
    MPI_Win_get_attr(win, keyval, &value, &found);
    MPI_Win_free_keyval(&keyval);
    MPI_Win_lock_all(0, win);
    MPI_Rget(&got, 1, MPI_LONG, rank, 0, 1, MPI_LONG, win, &request);
    MPI_Waitall(1, &request, &status);
    MPI_Win_unlock_all(win);
    if (!found || value != &cell || got != 0) MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char** argv) {
    const char* name = argc > 1 ? argv[1] : "";
    MPI_Info info;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Info_create(&info);
    if (strcmp(name, "host-memory-only") == 0) {
        MPI_Info_set(info, "mpi_assert_memory_alloc_kinds", "mpi, System");
    }
    for (int window = 0; window < 2; ++window) {
        if (window > 0) MPI_Win_free(&win);
        MPI_Win_create(&cell, sizeof cell, sizeof cell, info, MPI_COMM_WORLD, &win);
        use_everything_else();
        exchange();
    }
    MPI_Info_free(&info);
    report_server();

    if (strcmp(name, "live-window") == 0) {
        int keyval = 0;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, exchange_during_finalize, &keyval, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
    } else {
        if (strcmp(name, "killed") == 0 && rank == 1) raise(SIGKILL);
        if (strcmp(name, "fatal-error") == 0 && rank == 1) {
            MPI_Put(&cell, 1, MPI_LONG, 0, 1, 1, MPI_LONG, win);
        }
        if (strcmp(name, "notify") == 0) Farside_Win_set_num_notify(win, MPI_INFO_NULL, 1);
        MPI_Win_free(&win);
    }
    return MPI_Finalize();
}
