// MPI_Alloc_mem hands out mapped memory, so that a window created on it takes the inline path.
#include <malloc.h>

#include "mpi/entry_points.hpp"
#include "mpi/served_window.hpp"
#include "mpi/world.hpp"
#include "transport/shm/arena.hpp"

namespace farside::mpi {
namespace {

// A memory checker, such as Valgrind or AddressSanitizer, knows only the heap's blocks. It shows by making
// none larger than was asked for. A sanitized build of Farside is there to check the arena, and so keeps to
// that.
bool heap_is_checked() {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return false;
#else
    static const bool is_checked = [] {
        const std::unique_ptr<void, decltype(&std::free)> probe{std::malloc(1), std::free};
        return malloc_usable_size(probe.get()) == 1;
    }();
    return is_checked;
#endif
}

int allocate_memory(MPI_Aint size, MPI_Info info, void** base) {
    if (size > 0 && base != nullptr && !heap_is_checked()) {
        try {
            hints asked;
            asked.read(info, hints::occasion::creation);
            // MPI 4.1 and vendors ask for other kinds of memory with these.
            if (!info_value(info, "mpi_memory_alloc_kinds") && !info_value(info, "bind_type")) {
                *base = shm::arena::instance()
                            .allocate(static_cast<std::size_t>(size), asked.alignment(),
                                      shm::arena::purpose::heap)
                            .release();
                return MPI_SUCCESS;
            }
        } catch (const std::exception&) {
            // The host may still have the memory, and otherwise reports the error.
        }
    }
    return call_host<"MPI_Alloc_mem">(size, info, base);
}

int free_memory(void* base) try {
    if (!shm::segment::find(base, 1)) return call_host<"MPI_Free_mem">(base);
    if (!shm::arena::instance().release(base, shm::arena::purpose::heap)) {
        fail(errc::base,
             "{} is not a block in use. Pass what MPI_Alloc_mem returned, once, and leave a window's own "
             "memory "
             "to MPI_Win_free.",
             base);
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
