#include "mpi/host.hpp"

#include "base/error.hpp"

namespace farside::mpi {

void* host_function(const char* call) {
    const bool is_fortran = call[0] == 'm';
    void* function = find_in_host(text("{}{}", is_fortran ? 'p' : 'P', call).c_str());
    if (function == nullptr)
        die(text("the program called {} for the host MPI, which does not have it.", call));
    return function;
}

void check_host(int result, const char* call) {
    if (result != MPI_SUCCESS) fail(errc::system, "the host's {} failed with code {}.", call, result);
}

MPI_Comm private_communicator() {
    static MPI_Comm only = [] {
        MPI_Comm made = MPI_COMM_NULL;
        // Duplicating would run the program's attribute callbacks.
        check_host(PMPI_Comm_split(MPI_COMM_SELF, 0, 0, &made), "MPI_Comm_split");
        PMPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN);
        return made;
    }();
    return only;
}

}  // namespace farside::mpi
