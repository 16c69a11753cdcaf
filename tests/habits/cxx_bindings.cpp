// Windows take the handlers and keyvals of MPI 2's C++ bindings, and call them as C++.
// ranks: 2
#undef OMPI_SKIP_MPICXX
#undef MPICH_SKIP_MPICXX
#include <stdexcept>

#include "../cases/expect.h"

namespace {

MPI_Win expected_window = MPI_WIN_NULL;
long memory = 0;
int calls = 0;

void count_error(MPI::Win& win, int* code, ...) {
    expect("the handler has the window", static_cast<MPI_Win>(win) == expected_window, true);
    expect("the code", *code, MPI_ERR_OTHER);
    ++calls;
}

void throw_error(MPI::Win& /*win*/, int* /*code*/, ...) {
    ++calls;
    throw std::runtime_error{"from a handler"};
}

int on_copy(const MPI::Win& /*win*/, int /*keyval*/, void* /*extra*/, void* /*in*/, void* /*out*/,
            bool& flag) {
    flag = false;
    return MPI_SUCCESS;
}

int on_delete(MPI::Win& win, int /*keyval*/, void* value, void* extra) {
    expect("the callback has the window", static_cast<MPI_Win>(win) == expected_window, true);
    expect("the callback has the value and the state", value == &memory && extra == &calls, true);
    ++calls;
    return MPI_SUCCESS;
}

void set_handler(MPI::Win& win, MPI::Win::Errhandler_function* function) {
    MPI::Errhandler handler = MPI::Win::Create_errhandler(function);
    win.Set_errhandler(handler);
    handler.Free();
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
    MPI::Init(argc, argv);
    me = MPI::COMM_WORLD.Get_rank();
    np = MPI::COMM_WORLD.Get_size();
    MPI::Win win = MPI::Win::Create(&memory, sizeof memory, 1, MPI::INFO_NULL, MPI::COMM_WORLD);
    expected_window = win;

    set_handler(win, count_error);
    win.Call_errhandler(MPI_ERR_OTHER);
    expect("the calls of the handler", calls, 1);

    set_handler(win, throw_error);
    try {
        win.Call_errhandler(MPI_ERR_OTHER);
    } catch (const std::runtime_error&) {
        ++calls;
    }
    expect("the calls and catches", calls, 3);

    win.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    int thrown = MPI_SUCCESS;
    try {
        win.Lock(MPI_LOCK_SHARED, np, 0);
    } catch (MPI::Exception& failure) {
        thrown = failure.Get_error_class();
    }
#ifdef OPEN_MPI
    if (thrown == MPI_SUCCESS) thrown = MPI::mpi_errno;  // It may have been built without exceptions.
#endif
    expect("the exception", thrown, MPI_ERR_RANK);

    int keyval = MPI::Win::Create_keyval(on_copy, on_delete, &calls);
    win.Set_attr(keyval, &memory);
    MPI::Win::Free_keyval(keyval);
    win.Free();
    expect("the calls with the keyval's", calls, 4);
    MPI::Finalize();
}
