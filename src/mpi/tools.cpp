// The host's tool variables that are bound to a window. The host would follow a handle of Farside's as a
// pointer, so they are bound to an idle window of its own, and say nothing of the traffic.
#include "mpi/tools.hpp"

#include <mutex>

#include "mpi/entry_points.hpp"
#include "mpi/served_window.hpp"
#include "mpi/world.hpp"

namespace farside::mpi {
namespace {

struct stand_in {
    std::mutex lock;
    MPI_Win window = MPI_WIN_NULL;
};

// Returns false if it has to, and the host cannot make the window.
bool substitute(int binding, void*& object) {
    if (binding != MPI_T_BIND_MPI_WIN || object == nullptr) return true;
    if (!window_handle::is_ours(*static_cast<MPI_Win*>(object))) return true;
    auto& own = immortal<stand_in>();
    const std::lock_guard guard{own.lock};
    object = &own.window;
    void* base = nullptr;
    return own.window != MPI_WIN_NULL ||
           call_host<"MPI_Win_allocate">(MPI_Aint{1}, 1, MPI_Info{MPI_INFO_NULL}, private_communicator(),
                                         &base, &own.window) == MPI_SUCCESS;
}

// In both, an index that is wrong leaves the binding alone, and the host refuses it again.

int allocate_performance_handle(MPI_T_pvar_session session, int index, void* object,
                                MPI_T_pvar_handle* handle, int* count) {
    int binding = MPI_T_BIND_NO_OBJECT;
    PMPI_T_pvar_get_info(index, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr,
                         &binding, nullptr, nullptr, nullptr);
    if (!substitute(binding, object)) return MPI_T_ERR_OUT_OF_HANDLES;
    return call_host<"MPI_T_pvar_handle_alloc">(session, index, object, handle, count);
}

int allocate_control_handle(int index, void* object, MPI_T_cvar_handle* handle, int* count) {
    int binding = MPI_T_BIND_NO_OBJECT;
    PMPI_T_cvar_get_info(index, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, &binding,
                         nullptr);
    if (!substitute(binding, object)) return MPI_T_ERR_OUT_OF_HANDLES;
    return call_host<"MPI_T_cvar_handle_alloc">(index, object, handle, count);
}

}  // namespace

void free_stand_in_window() {
    auto& own = immortal<stand_in>();
    const std::lock_guard guard{own.lock};
    if (own.window != MPI_WIN_NULL) call_host<"MPI_Win_free">(&own.window);
}

void add_tool_calls(entry_points& calls) {
    calls.add("MPI_T_pvar_handle_alloc", allocate_performance_handle);
    calls.add("MPI_T_cvar_handle_alloc", allocate_control_handle);
}

}  // namespace farside::mpi
