// Finds the program's MPI, and loads Farside's library for its ABI. Every process of a job script gets this
// code, so it uses nothing but libc.
#include "mpi/preload/host_library.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstring>

#include "base/launcher.hpp"
#include "mpi/preload/bridge.hpp"

namespace farside::mpi {
namespace {

Dl_info library_of(const void* symbol) {
    Dl_info found{};
    dladdr(symbol, &found);
    return found;
}

Dl_info own_library() { return library_of(reinterpret_cast<const void*>(&library_of)); }

// The loader's lock is held during the walk, so nothing can be opened from inside it.
bool loaded_library(int index, std::array<char, PATH_MAX>& path) {
    struct search {
        int left;
        std::array<char, PATH_MAX>& path;
    } wanted{index, path};
    const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
        auto& state = *static_cast<search*>(data);
        if (state.left-- > 0) return 0;
        std::snprintf(state.path.data(), state.path.size(), "%s", library->dlpi_name);
        return 1;
    };
    return dl_iterate_phdr(visit, &wanted) != 0;
}

const char* abi_of(void* host, const char* path) {
    // The standard names the file, which may have the symbols of its maker's own ABI too.
    const char* last_slash = std::strrchr(path, '/');
    if (std::strstr(last_slash == nullptr ? path : last_slash, "libmpi_abi") != nullptr) return "standard";
    if (dlsym(host, "ompi_mpi_comm_world") != nullptr) return "openmpi";
    // It is MPI_DUP_FN in MPICH's mpi.h, so Intel's, Cray's and MVAPICH's libraries must export it too.
    if (dlsym(host, "MPIR_Dup_fn") != nullptr) return "mpich";
    return nullptr;
}

struct binding {
    void* host_base = nullptr;
    decltype(&farside_entry_point) entry_point = nullptr;
};

void* try_to_load(void* path) { return dlopen(static_cast<const char*>(path), RTLD_NOW | RTLD_LOCAL); }

// A rank that went to the host alone would leave the others waiting. So if the program has used up its
// descriptors, a thread makes room in a copy of their table, which the program never sees.
void* load(char* path) {
    if (const int probe = open("/", O_PATH | O_CLOEXEC); probe >= 0) {
        close(probe);
        return try_to_load(path);
    }
    const auto load_with_room = [](void* file) -> void* {
        constexpr int first = STDERR_FILENO + 1;
        if (close_range(first, first, CLOSE_RANGE_UNSHARE) != 0) {
            if (unshare(CLONE_FILES) != 0) return nullptr;
            close(first);
        }
        return try_to_load(file);
    };
    void* library = nullptr;
    if (pthread_t loader{}; pthread_create(&loader, nullptr, load_with_room, path) == 0)
        pthread_join(loader, &library);
    return library != nullptr ? library : try_to_load(path);  // So that dlerror() has the cause.
}

binding bind_to(const Dl_info& host_library) {
    binding bound{host_library.dli_fbase};
    // The ABI's library takes the host's symbols from the global scope, where Python does not put them.
    void* host = dlopen(host_library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    const char* abi = host == nullptr ? nullptr : abi_of(host, host_library.dli_fname);
    if (abi == nullptr) {
        if (is_first_rank()) {
            std::fprintf(stderr,
                         "farside: the host MPI serves every window, because %s has an ABI other than Open "
                         "MPI's, MPICH's and the standard's.\n",
                         host_library.dli_fname);
        }
        return bound;
    }

    const char* own_path = own_library().dli_fname;
    const char* last_slash = std::strrchr(own_path, '/');
    std::array<char, PATH_MAX> path{};
    std::snprintf(path.data(), path.size(), "%.*slibfarside_%s.so",
                  last_slash == nullptr ? 0 : static_cast<int>(last_slash + 1 - own_path), own_path, abi);
    if (access(path.data(), F_OK) != 0) {
        if (is_first_rank()) {
            std::fprintf(stderr,
                         "farside: the host MPI serves every window, because Farside was not built for the "
                         "%s ABI: %s is missing.\n",
                         abi, path.data());
        }
    } else if (void* library = load(path.data())) {
        bound.entry_point =
            reinterpret_cast<decltype(bound.entry_point)>(dlsym(library, "farside_entry_point"));
    } else {
        std::fprintf(stderr, "farside: the host MPI serves every window, because of this: %s\n", dlerror());
    }
    return bound;
}

binding current_binding() {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static binding bound;
    pthread_mutex_lock(&lock);
    if (bound.host_base == nullptr) {
        // Not PMPI_Init, which profilers such as Darshan define too.
        if (const void* in_host = find_in_host("PMPI_Get_library_version"))
            bound = bind_to(library_of(in_host));
    }
    const binding result = bound;
    pthread_mutex_unlock(&lock);
    return result;
}

// A profiler that is linked after this library gets its MPI_ call, and comes back by the PMPI_ name. One that
// defines both names goes on to the host instead, so it stays behind Farside, as if it were the host. Intel's
// layer for 64-bit Fortran integers works like a profiler. The profiling names of mpi_f08 differ between
// hosts.
void* profiler_that_comes_back(const char* symbol, const void* host_base) {
    const bool is_fortran = std::strncmp(symbol, "mpi_", 4) == 0 && std::strstr(symbol, "_f08") == nullptr;
    void* next = is_fortran || std::strncmp(symbol, "MPI", 3) == 0 ? dlsym(RTLD_NEXT, symbol) : nullptr;
    if (next == nullptr) return nullptr;
    std::array<char, 64> twin{};
    std::snprintf(twin.data(), twin.size(), "%c%s", is_fortran ? 'p' : 'P', symbol);
    const void* base = library_of(next).dli_fbase;
    return base != host_base && base != library_of(dlsym(RTLD_NEXT, twin.data())).dli_fbase ? next : nullptr;
}

}  // namespace

void* find_in_host(const char* name) {
    if (void* next = dlsym(RTLD_NEXT, name)) return next;
    std::array<char, PATH_MAX> path{};
    for (int index = 1; loaded_library(index, path); ++index) {
        void* library = dlopen(path.data(), RTLD_LAZY | RTLD_NOLOAD);
        if (library == nullptr) continue;
        void* found = dlsym(library, name);
        dlclose(library);
        if (found != nullptr && library_of(found).dli_fbase != own_library().dli_fbase) return found;
    }
    return nullptr;
}

void* destination_of(const char* symbol, const char* served_as) {
    const binding bound = current_binding();
    if (void* profiler = profiler_that_comes_back(symbol, bound.host_base)) return profiler;
    void* served = bound.entry_point != nullptr ? bound.entry_point(served_as, find_in_host) : nullptr;
    return served != nullptr ? served : find_in_host(symbol);
}

}  // namespace farside::mpi
