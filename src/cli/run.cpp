#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.hpp"
#include "base/launcher.hpp"
#include "base/settings.hpp"
#include "cli/commands.hpp"
#include "cli/static_mpi.hpp"
#include "transport/tcp/rails.hpp"

namespace farside::cli {
namespace {

enum class end { front, back };

void add_to_list(const char* variable, const std::string& entry, end where) {
    const char* old = std::getenv(variable);
    std::string list = entry;
    if (old != nullptr && *old != '\0') {
        if (text(":{}:", old).find(text(":{}:", entry)) != std::string::npos) return;
        list = where == end::front ? text("{}:{}", entry, old) : text("{}:{}", old, entry);
    }
    setenv(variable, list.c_str(), 1);
}

// The program may change its directory, and a mistake is better found before the run than after it.
void settle_statistics_file() {
    const std::string& given = settings::get().statistics_file;
    if (given.empty()) return;
    const std::filesystem::path file = std::filesystem::absolute(given);
    if (is_first_rank() && access(file.c_str(), W_OK) != 0 &&
        (errno != ENOENT || access(file.parent_path().c_str(), W_OK) != 0)) {
        fail(errc::argument, "cannot write statistics to {}: {}.", in_quotes(file.native()),
             describe_errno(errno));
    }
    setenv("FARSIDE_STATS", file.c_str(), 1);
}

}  // namespace

std::filesystem::path installed_library(const std::string& name) {
    const auto program = std::filesystem::read_symlink("/proc/self/exe");
    auto path = (program.parent_path() / FARSIDE_BIN_TO_LIB / name).lexically_normal();
    if (!exists(path)) {
        fail(errc::system, "{} is missing. Build and install Farside again.", in_quotes(path.native()));
    }
    return path;
}

int execute(char** command) {
    execvp(command[0], command);
    const int cause = errno;
    announce(text("cannot run {}: {}.", in_quotes(command[0]), std::generic_category().message(cause)));
    return cause == ENOENT ? 127 : 126;
}

void check_settings() {
    for (const std::string& complaint :
         is_first_rank() ? settings::complaints() : std::vector<std::string>{}) {
        announce(complaint);
    }
    const std::vector<std::string>& rails = settings::get().rails;
    if (!rails.empty()) tcp::choose_rails(tcp::addresses_of_host(), rails);
}

int run(char** command) {
    check_settings();
    settle_statistics_file();
    if (is_first_rank() && has_static_mpi(command[0])) {
        announce(
            text("the host MPI serves every window, because it is linked statically into {}. Link it as a "
                 "shared library.",
                 in_quotes(command[0])));
    }
    const std::filesystem::path library = installed_library("libfarside_mpi.so");
    if (library.native().find_first_of(":;") != std::string::npos) {
        fail(errc::argument,
             "the loader cannot take the path {}. Install Farside where it has no colon or semicolon.",
             in_quotes(library.native()));
    }
    // A preloaded profiler stays in front. LD_PRELOAD is split at spaces, and the search path is not.
    if (library.native().find(' ') == std::string::npos) {
        add_to_list("LD_PRELOAD", library, end::back);
    } else {
        add_to_list("LD_LIBRARY_PATH", library.parent_path(), end::back);
        add_to_list("LD_PRELOAD", library.filename(), end::back);
    }
    // The address sanitizer refuses to come second, for fear of other wrappers of libc. Farside has none.
    add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0", end::front);
    return execute(command);
}

}  // namespace farside::cli
