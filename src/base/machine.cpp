#include "base/machine.hpp"

#include <glob.h>
#include <sys/random.h>
#include <sys/utsname.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <functional>
#include <span>

#include "base/error.hpp"

namespace farside {
namespace {

std::string first_line_of(const char* path) {
    std::array<char, 64> line{};
    if (FILE* file = std::fopen(path, "re")) {
        if (std::fgets(line.data(), line.size(), file) == nullptr) line = {};
        std::fclose(file);
    }
    return line.data();
}

}  // namespace

std::string host_name() {
    utsname names{};
    uname(&names);
    return names.nodename;
}

std::uint64_t machine_id() {
    const std::string boot = first_line_of("/proc/sys/kernel/random/boot_id");
    return std::hash<std::string>{}(boot.empty() ? host_name() : boot);
}

cpu_set_t allowed_cores() {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) std::memset(&cores, 0xff, sizeof cores);
    return cores;
}

// Slingshot adapters are not in the first class, and have no state to read.
std::string active_rdma_device() {
    glob_t found{};
    glob("/sys/class/{infiniband/*/ports/*/state,cxi/*}", GLOB_BRACE, nullptr, &found);
    std::string device;
    for (const std::string_view path : std::span{found.gl_pathv, found.gl_pathc}) {
        if (path.ends_with("/state") && !first_line_of(path.data()).starts_with("4:")) continue;
        const std::string_view below_class = path.substr(path.find('/', std::strlen("/sys/class/")) + 1);
        device = below_class.substr(0, below_class.find('/'));
        break;
    }
    globfree(&found);
    return device;
}

std::uint64_t random_number() {
    std::uint64_t number = 0;
    if (getrandom(&number, sizeof number, 0) < 0) fail_system("get a random number");
    return number;
}

}  // namespace farside
