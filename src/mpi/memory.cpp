// MPI_Alloc_mem hands out mapped memory, so that a window created on it takes the inline path.
#include "mpi/entry_points.hpp"
#include "mpi/served_window.hpp"
#include "mpi/world.hpp"
#include "transport/shm/arena.hpp"

namespace farside::mpi {
namespace {

constinit std::atomic<bool> arena_was_used{false};

int allocate_memory(MPI_Aint size, MPI_Info info, void** base) {
    if (size > 0 && base != nullptr) {
        try {
            hints asked;
            asked.read(info, hints::occasion::creation);
            // MPI 4.1 and vendors ask for other kinds of memory with these.
            if (!info_value(info, "mpi_memory_alloc_kinds") && !info_value(info, "bind_type")) {
                *base = shm::arena::instance()
                            .allocate(static_cast<std::size_t>(size), asked.alignment())
                            .release();
                arena_was_used.store(true);
                return MPI_SUCCESS;
            }
        } catch (const std::exception&) {
            // The host may still have the memory, and otherwise reports the error.
        }
    }
    return call_host<"MPI_Alloc_mem">(size, info, base);
}

int free_memory(void* base) try {
    if (!arena_was_used.load() || shm::arena::instance().locate(base, 1) == shm::place::nowhere) {
        return call_host<"MPI_Free_mem">(base);
    }
    if (!shm::arena::instance().release(base)) {
        fail(errc::base, "{} is not a block in use. Pass what MPI_Alloc_mem returned, once.", base);
    }
    return MPI_SUCCESS;
} catch (const std::exception&) {
    return raise_on_communicator(default_communicator(), "MPI_Free_mem");
}

}  // namespace

void add_memory_calls(entry_points& calls) {
    calls.add("MPI_Alloc_mem", allocate_memory);
    calls.add("MPI_Free_mem", free_memory);
}

}  // namespace farside::mpi
