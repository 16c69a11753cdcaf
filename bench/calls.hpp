#pragma once

#include <dlfcn.h>
#include <mpi.h>

// clang-format off
#define BENCH_CALLS(X)                                                                                        \
    X(Win_allocate) X(Win_create) X(Win_create_dynamic) X(Win_attach) X(Win_detach) X(Win_free)               \
    X(Put) X(Get) X(Rget) X(Accumulate) X(Get_accumulate) X(Fetch_and_op) X(Compare_and_swap)                 \
    X(Win_fence) X(Win_post) X(Win_start) X(Win_complete) X(Win_wait) X(Win_lock) X(Win_unlock)               \
    X(Win_lock_all) X(Win_unlock_all) X(Win_flush) X(Win_flush_local_all) X(Win_sync) X(Win_get_info)         \
    X(Win_allocate_shared) X(Win_shared_query)                                                                \
    X(Rput) X(Raccumulate) X(Rget_accumulate) X(Win_flush_local) X(Win_flush_all) X(Win_set_errhandler)       \
    X(Wait) X(Barrier) X(Iprobe) X(Recv) X(Type_commit) X(Type_free)
// clang-format on

namespace bench {

// The calls that Farside replaces. The cores of a shared machine change speed by the second, so the host and
// Farside are timed turn by turn in one process, each through a table like this.
struct calls {
#define BENCH_DECLARE(name) decltype(&MPI_##name) name = MPI_##name;
    BENCH_CALLS(BENCH_DECLARE)

    // The host's own, whatever has been put in front of them.
    static calls of_host() {
        Dl_info host{};
        dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &host);
        void* library = dlopen(host.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        calls table;
#define BENCH_FIND(name) table.name = reinterpret_cast<decltype(table.name)>(dlsym(library, "MPI_" #name));
        BENCH_CALLS(BENCH_FIND)
        return table;
    }
};

}  // namespace bench
