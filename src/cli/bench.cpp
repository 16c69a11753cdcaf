// Loads the launcher's MPI, and then the benchmark, which is built once per ABI and linked to no one library.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "cli/commands.hpp"

namespace farside::cli {
namespace {

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

std::vector<char*> as_argv(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    std::transform(words.begin(), words.end(), pointers.begin(),
                   [](std::string& word) { return word.data(); });
    return pointers;
}

// The first of these that loads is used: the launcher's own library, or else the system's.
std::vector<std::string> likely_libraries() {
    const bool is_open_mpi = is_set("OMPI_COMM_WORLD_SIZE") || !is_set("PMI_RANK");
    const std::string name = is_open_mpi ? "libmpi.so.40" : "libmpi.so.12";
    std::error_code unreadable;
    const auto launcher = std::filesystem::read_symlink(text("/proc/{}/exe", getppid()), unreadable);
    return {launcher.parent_path() / ".." / "lib" / name, name, "libmpich.so.12"};
}

void* load(const std::vector<std::string>& candidates, int scope) {
    for (const std::string& path : candidates) {
        if (void* library = dlopen(path.c_str(), RTLD_NOW | scope)) return library;
    }
    fail(errc::system, "{}. Name your MPI's library with --libmpi.", dlerror());
}

}  // namespace

int bench(const std::string& library, std::vector<std::string> arguments) {
    const bool wants_help = std::any_of(arguments.begin(), arguments.end(), [](const std::string& word) {
        return word == "-h" || word == "--help";
    });
    if (!wants_help && !is_set("OMPI_COMM_WORLD_SIZE") && !is_set("PMI_RANK") && !is_set("PMIX_RANK")) {
        const std::string self = std::filesystem::read_symlink("/proc/self/exe");
        arguments.insert(arguments.begin(), {"mpirun", "-n", "2", self, "bench"});
        if (!library.empty()) arguments.insert(arguments.end(), {"--libmpi", library});
        return execute(as_argv(arguments).data());
    }

    load({installed_library("libfarside_mpi.so")}, RTLD_GLOBAL);
    void* host = load(library.empty() ? likely_libraries() : std::vector{library}, RTLD_GLOBAL);
    const char* abi = dlsym(host, "ompi_mpi_comm_world") != nullptr ? "openmpi" : "mpich";
    void* program = load({installed_library(text("libfarside_bench_{}.so", abi))}, RTLD_LOCAL);
    arguments.insert(arguments.begin(), "farside bench");
    const auto program_main = reinterpret_cast<int (*)(int, char**)>(dlsym(program, "main"));
    return program_main(static_cast<int>(arguments.size()), as_argv(arguments).data());
}

}  // namespace farside::cli
