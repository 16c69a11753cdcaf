#include "cli/static_mpi.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <sstream>

#include "base/descriptor.hpp"

namespace farside::cli {
namespace {

std::string path_of(const std::string& program) {
    const char* search_path = std::getenv("PATH");
    std::istringstream directories{
        search_path != nullptr && program.find('/') == std::string::npos ? search_path : ""};
    for (std::string place; std::getline(directories, place, ':');) {
        place.append(place.empty() ? "" : "/").append(program);
        if (access(place.c_str(), X_OK) == 0) return place;
    }
    return program;
}

// From the first match on. This is many times as fast as string_view::find.
std::string_view seek(std::string_view in, std::string_view wanted) {
    const auto* found = static_cast<const char*>(memmem(in.data(), in.size(), wanted.data(), wanted.size()));
    return found == nullptr ? std::string_view{} : in.substr(static_cast<std::size_t>(found - in.data()));
}

// The names of the libraries that a program needs come early, so a large one is hardly read.
bool names_shared_mpi(std::string_view image) {
    for (image = seek(image, "libmpi"); !image.empty(); image = seek(image.substr(1), "libmpi")) {
        if (image.substr(0, image.find('\0')).find(".so") != std::string_view::npos) return true;
    }
    return false;
}

}  // namespace

// Symbols may be stripped, but each MPI's own messages stay.
bool has_static_mpi(const std::string& program) {
    const descriptor file{open(path_of(program).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    const auto size = static_cast<std::size_t>(lseek(file.number(), 0, SEEK_END));
    void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
    if (mapped == MAP_FAILED) return false;
    const std::string_view image{static_cast<const char*>(mapped), size};
    const bool has_it = image.starts_with("\177ELF") && !names_shared_mpi(image) &&
                        (!seek(image, "**nomem").empty() || !seek(image, "help-mpi-runtime.txt").empty());
    munmap(mapped, size);
    return has_it;
}

}  // namespace farside::cli
