// A window makes no difference to how the host reports a truncated receive, nor to the callbacks of a
// generalized request.
// ranks: 2
#include <unistd.h>

#include "../cases/expect.h"

enum way { by_waitall, by_wait, by_waitany, by_waitsome, by_recv, by_recv_from_any, ways };

static int calls;
static void count_on_own(MPI_Comm* comm, int* code, ...) { (void)comm, (void)code, calls += 1; }
static void count_on_fallback(MPI_Comm* comm, int* code, ...) { (void)comm, (void)code, calls += 10; }

// Returns the calls of handlers and the class in one number. MPICH crashes if the message comes first.
static int truncate_one(enum way how, MPI_Comm comm) {
    int data[4] = {0};
    if (me == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 1, comm, MPI_STATUS_IGNORE);
        usleep(10000);
        return MPI_Send(data, 4, MPI_INT, 0, 0, comm);
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    int index = 0;
    int count = 0;
    int code = MPI_SUCCESS;
    calls = 0;
    if (how < by_recv) MPI_Irecv(data, 1, MPI_INT, 1, 0, comm, &request);
    MPI_Send(NULL, 0, MPI_INT, 1, 1, comm);
    switch (how) {
        case by_waitall: code = MPI_Waitall(1, &request, &status); break;
        case by_wait: code = MPI_Wait(&request, &status); break;
        case by_waitany: code = MPI_Waitany(1, &request, &index, &status); break;
        case by_waitsome: code = MPI_Waitsome(1, &request, &count, &index, &status); break;
        default: code = MPI_Recv(data, 1, MPI_INT, how == by_recv ? 1 : MPI_ANY_SOURCE, 0, comm, &status);
    }
    MPI_Error_class(code, &code);
    return 1000 * calls + code;
}

static int on_query(void* state, MPI_Status* status) {
    ++*(int*)state;
    MPI_Status_set_cancelled(status, 0);
    return status->MPI_ERROR = MPI_SUCCESS;
}
static int on_free(void* state) { return (void)state, MPI_SUCCESS; }
static int on_cancel(void* state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

static int count_queries(void) {
    int queries = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    MPI_Grequest_start(on_query, on_free, on_cancel, &queries, &request);
    MPI_Grequest_complete(request);
    MPI_Waitall(1, &request, &status);
    return queries;
}

static void compare(MPI_Errhandler own, MPI_Errhandler fallback, enum way first) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, own);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, fallback);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, fallback);
    int without[ways];
    for (enum way how = first; how < ways; ++how) without[how] = truncate_one(how, comm);
    const int queries = count_queries();

    long memory = 0;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_create(&memory, sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (enum way how = first; how < ways; ++how)
        expect("1000 * calls + class", truncate_one(how, comm), without[how]);
    expect("the number of queries", count_queries(), queries);
    MPI_Win_free(&win);
    MPI_Comm_free(&comm);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    MPI_Errhandler own = MPI_ERRHANDLER_NULL;
    MPI_Errhandler fallback = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(count_on_own, &own);
    MPI_Comm_create_errhandler(count_on_fallback, &fallback);
    compare(own, fallback, by_waitall);
    compare(MPI_ERRORS_RETURN, MPI_ERRORS_RETURN, by_waitall);
    compare(MPI_ERRORS_RETURN, MPI_ERRORS_ARE_FATAL, by_recv);
    MPI_Errhandler_free(&own);
    MPI_Errhandler_free(&fallback);
    return MPI_Finalize();
}
