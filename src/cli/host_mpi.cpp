#include "cli/host_mpi.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"

namespace farside::cli {
namespace {

constexpr std::array rank_variables{"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"};

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

std::vector<std::string> likely_libraries() {
    const bool is_open_mpi = is_set("OMPI_COMM_WORLD_SIZE") || !is_set("PMI_RANK");
    const std::string name = is_open_mpi ? "libmpi.so.40" : "libmpi.so.12";
    std::error_code unreadable;
    const auto launcher = std::filesystem::read_symlink(text("/proc/{}/exe", getppid()), unreadable);
    return {launcher.parent_path() / ".." / "lib" / name, name, "libmpi.so.12", "libmpich.so.12"};
}

}  // namespace

bool is_launched() { return std::any_of(rank_variables.begin(), rank_variables.end(), is_set); }

bool is_first_rank() {
    return std::all_of(rank_variables.begin(), rank_variables.end(), [](const char* variable) {
        const char* rank = std::getenv(variable);
        return rank == nullptr || rank == std::string_view{"0"};
    });
}

void* load_library(const std::string& path, int scope) {
    void* library = dlopen(path.c_str(), RTLD_NOW | scope);
    if (library == nullptr) fail(errc::system, "{}.", dlerror());
    return library;
}

host_mpi load_host_mpi(const std::string& library) {
    for (const std::string& path : library.empty() ? likely_libraries() : std::vector{library}) {
        if (void* found = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL)) {
            return {found, dlsym(found, "ompi_mpi_comm_world") != nullptr ? "openmpi" : "mpich"};
        }
    }
    fail(errc::system, "{}. Name your MPI's library with --libmpi.", dlerror());
}

}  // namespace farside::cli
