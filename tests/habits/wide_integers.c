// Makes the calls of a Fortran program with 64-bit integers, as Intel's `mpiifx -i8 -ilp64` links it.
// ranks: 2
#include <stdint.h>

#include "../cases/expect.h"

typedef int64_t integer;
typedef void handler_function(integer* win, integer* code);
typedef void delete_function(integer* win, integer* keyval, integer* value, integer* extra, integer* ierror);

// Weak, so that it also builds where the layer is not installed.
__attribute__((weak)) void mpi_win_create_keyval_(void*, delete_function*, integer* keyval, integer* extra,
                                                  integer* ierror);
__attribute__((weak)) void mpi_win_set_attr_(integer* win, integer* keyval, integer* value, integer* ierror);
__attribute__((weak)) void mpi_win_get_attr_(integer* win, integer* keyval, integer* value, integer* flag,
                                             integer* ierror);
__attribute__((weak)) void mpi_win_create_errhandler_(handler_function*, integer* handler, integer* ierror);

static const integer garbage = 0x5a5a5a5a5a5a5a5a;
static integer window;
static int calls;

static void on_error(integer* win, integer* code) {
    expect("the handler's window", *win, window);
    expect("the handler's code", *code, MPI_ERR_OTHER);
    ++calls;
}

static void on_delete(integer* win, integer* keyval, integer* value, integer* extra, integer* ierror) {
    (void)keyval, (void)value, (void)extra;
    expect("the callback's window", *win, window);
    *ierror = MPI_SUCCESS;
    ++calls;
}

static void check(const char* call, integer* ierror) {
    expect(call, *ierror, MPI_SUCCESS);
    *ierror = garbage;
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    long memory = 0;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_create(&memory, sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    window = MPI_Win_c2f(win);

    integer ierror = garbage;
    integer keyval = garbage;
    integer flag = garbage;
    integer handler = garbage;
    integer value = 42;
    mpi_win_create_keyval_(NULL, on_delete, &keyval, &value, &ierror);
    check("MPI_WIN_CREATE_KEYVAL", &ierror);
    mpi_win_set_attr_(&window, &keyval, &value, &ierror);
    check("MPI_WIN_SET_ATTR", &ierror);
    value = garbage;
    mpi_win_get_attr_(&window, &keyval, &value, &flag, &ierror);
    check("MPI_WIN_GET_ATTR", &ierror);
    expect("the flag", flag, 1);
    expect("the value", value, 42);
    mpi_win_create_errhandler_(on_error, &handler, &ierror);
    check("MPI_WIN_CREATE_ERRHANDLER", &ierror);

    MPI_Win_set_errhandler(win, MPI_Errhandler_f2c((MPI_Fint)handler));
    MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
    MPI_Win_free(&win);
    expect("the number of callbacks", calls, 2);
    return MPI_Finalize();
}
