#include "cli/host_mpi.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/error.hpp"

namespace farside::cli {
namespace {

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

std::vector<std::string> likely_libraries() {
    const bool is_open_mpi =
        is_set("OMPI_COMM_WORLD_SIZE") || !(is_set("PMI_RANK") || is_set("MV2_COMM_WORLD_RANK"));
    const std::string name = is_open_mpi ? "libmpi.so.40" : "libmpi.so.12";
    std::error_code unreadable;
    const auto launcher = std::filesystem::read_symlink(text("/proc/{}/exe", getppid()), unreadable);
    std::vector<std::string> all{name, "libmpi.so.12", "libmpich.so.12", "libmpi.so.40", "libmpi_abi.so.1"};
    // Cray's has the compiler in its name, as in libmpi_gnu_123.so.12. Its module says where a link to it is.
    if (const char* cray = std::getenv("CRAY_MPICH_DIR")) {
        all.insert(all.begin(), text("{}/lib/libmpi.so", cray));
    }
    if (unreadable) return all;
    const auto beside_launcher = launcher.parent_path() / ".." / "lib";
    all.insert(all.begin(),
               {beside_launcher / name, beside_launcher / "libmpi.so.0"});  // That is MVAPICH 4's.
    return all;
}

}  // namespace

void* load_library(const std::string& path, int scope) {
    void* library = dlopen(path.c_str(), RTLD_NOW | scope);
    if (library == nullptr) fail(errc::system, "{}.", dlerror());
    return library;
}

host_mpi load_host_mpi(const std::string& library) {
    for (const std::string& path : library.empty() ? likely_libraries() : std::vector{library}) {
        if (void* found = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL)) {
            if (std::filesystem::path{path}.filename().native().starts_with("libmpi_abi")) {
                return {found, "standard"};
            }
            return {found, dlsym(found, "ompi_mpi_comm_world") != nullptr ? "openmpi" : "mpich"};
        }
    }
    fail(errc::system, "{}. Name your MPI's library with --libmpi.", dlerror());
}

}  // namespace farside::cli
