// Spawned processes get the launcher's environment and not their parent's. They are started through `farside
// run`, with the parent's settings, since a window that only some of its ranks give to Farside would hang.
#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <list>

#include "mpi/entry_points.hpp"
#include "mpi/final_report.hpp"
#include "mpi/served_window.hpp"

namespace farside::mpi {
namespace {

namespace fs = std::filesystem;

// The hosts also look for a bare name in the working directory, and `farside run` only in PATH.
std::string locate(const char* command, MPI_Info info) {
    const fs::path file = fs::path{info_value(info, "wdir").value_or(".")} / command;
    std::error_code absent;
    const bool is_bare = std::string_view{command}.find('/') == std::string_view::npos;
    return is_bare && access(file.c_str(), X_OK) == 0 && fs::is_regular_file(file, absent)
               ? text("./{}", command)
               : command;
}

// Empty where only the libraries are installed. The children must then be linked with Farside, as the parent
// is.
const std::string& farside_command() {
    static const std::string path = [] {
        Dl_info own{};
        dladdr(reinterpret_cast<const void*>(&locate), &own);
        std::error_code absent;
        return fs::canonical(fs::path{own.dli_fname}.parent_path() / FARSIDE_LIB_TO_BIN / "farside", absent)
            .native();
    }();
    return path;
}

class child_command {
public:
    child_command(const char* command, char** arguments, MPI_Info info, const std::string& statistics_file)
        : info_{info} {
        for (char** entry = environ; *entry != nullptr; ++entry) {
            if (std::string_view{*entry}.starts_with("FARSIDE_")) arguments_.push_back(*entry);
        }
        made_ = {farside_command(), "run", "--", locate(command, info)};
        if (!statistics_file.empty()) made_.insert(made_.begin(), "FARSIDE_STATS=" + statistics_file);
        const auto path = info_value(info, "path");
        const char* own_path = std::getenv("PATH");
        if (path) {
            made_.insert(made_.begin(),
                         text("PATH={}:{}", *path, own_path != nullptr ? own_path : "/usr/bin:/bin"));
        }
        for (std::string& word : made_) arguments_.push_back(word.data());
        while (arguments != MPI_ARGV_NULL && *arguments != nullptr) arguments_.push_back(*arguments++);
        arguments_.push_back(nullptr);
        if (!path) return;
        // MPICH would put it in front of any program.
        check_host(PMPI_Info_dup(info, &own_info_), "MPI_Info_dup");
        PMPI_Info_delete(info_ = own_info_, "path");
    }
    child_command(const child_command&) = delete;
    child_command& operator=(const child_command&) = delete;
    ~child_command() {
        if (own_info_ != MPI_INFO_NULL) PMPI_Info_free(&own_info_);
    }

    MPI_Info info() const { return info_; }
    char* program() { return program_.data(); }
    char** arguments() { return arguments_.data(); }

private:
    MPI_Info info_;
    MPI_Info own_info_ = MPI_INFO_NULL;
    std::string program_ = "/usr/bin/env";
    std::vector<std::string> made_;
    std::vector<char*> arguments_;
};

// Only at the root do the commands count. The host reports a wrong communicator.
bool must_wrap(int root, MPI_Comm comm) {
    return comm != MPI_COMM_NULL && host_collectives{comm}.rank() == root && !farside_command().empty();
}

int spawn(const char* command, char** arguments, int count, MPI_Info info, int root, MPI_Comm comm,
          MPI_Comm* children, int* codes) try {
    std::optional<child_command> child;
    if (must_wrap(root, comm) && command != nullptr) {
        command = child.emplace(command, arguments, info, another_statistics_file()).program();
        arguments = child->arguments();
        info = child->info();
    }
    return call_host<"MPI_Comm_spawn">(command, arguments, count, info, root, comm, children, codes);
} catch (const std::exception&) {
    return raise_on_communicator(comm, "MPI_Comm_spawn");
}

int spawn_multiple(int kinds, char** commands, char*** arguments, const int* counts, const MPI_Info* infos,
                   int root, MPI_Comm comm, MPI_Comm* children, int* codes) try {
    std::list<child_command> all;
    std::vector<char*> programs;
    std::vector<char**> their_arguments;
    std::vector<MPI_Info> their_infos;
    if (must_wrap(root, comm) && commands != nullptr && infos != nullptr && kinds > 0) {
        const std::string statistics_file = another_statistics_file();
        for (int kind = 0; kind < kinds; ++kind) {
            child_command& child = all.emplace_back(
                commands[kind], arguments == MPI_ARGVS_NULL ? MPI_ARGV_NULL : arguments[kind], infos[kind],
                statistics_file);
            programs.push_back(child.program());
            their_arguments.push_back(child.arguments());
            their_infos.push_back(child.info());
        }
        commands = programs.data();
        arguments = their_arguments.data();
        infos = their_infos.data();
    }
    return call_host<"MPI_Comm_spawn_multiple">(kinds, commands, arguments, counts, infos, root, comm,
                                                children, codes);
} catch (const std::exception&) {
    return raise_on_communicator(comm, "MPI_Comm_spawn_multiple");
}

}  // namespace

void add_spawn_calls(entry_points& calls) {
    calls.add("MPI_Comm_spawn", spawn);
    calls.add("MPI_Comm_spawn_multiple", spawn_multiple);
}

}  // namespace farside::mpi
