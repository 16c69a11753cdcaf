// Loads the launcher's MPI, and then the benchmark, which is built once per ABI and linked to no one library.
#include <dlfcn.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/launcher.hpp"
#include "cli/commands.hpp"
#include "cli/host_mpi.hpp"

namespace farside::cli {
namespace {

std::vector<char*> as_argv(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    std::transform(words.begin(), words.end(), pointers.begin(),
                   [](std::string& word) { return word.data(); });
    return pointers;
}

}  // namespace

int bench(const std::string& library, std::vector<std::string> arguments) {
    const bool wants_help = std::any_of(arguments.begin(), arguments.end(), [](const std::string& word) {
        return word == "-h" || word == "--help";
    });
    if (!wants_help && rank_from_launcher() == nullptr) {
        const std::string self = std::filesystem::read_symlink("/proc/self/exe");
        arguments.insert(arguments.begin(), {"mpirun", "-n", "2", self, "bench"});
        if (!library.empty()) arguments.insert(arguments.end(), {"--libmpi", library});
        return execute(as_argv(arguments).data());
    }

    check_settings();
    load_library(installed_library("libfarside_mpi.so"), RTLD_GLOBAL);
    const char* abi = load_host_mpi(library).abi;
    void* program = load_library(installed_library(text("libfarside_bench_{}.so", abi)), RTLD_LOCAL);
    arguments.insert(arguments.begin(), "farside bench");
    const auto program_main = reinterpret_cast<int (*)(int, char**)>(dlsym(program, "main"));
    return program_main(static_cast<int>(arguments.size()), as_argv(arguments).data());
}

}  // namespace farside::cli
