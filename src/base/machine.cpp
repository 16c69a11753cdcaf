#include "base/machine.hpp"

#include <glob.h>
#include <sys/random.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <functional>

#include "base/error.hpp"
#include "base/settings.hpp"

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

std::vector<std::string> paths_like(const char* pattern) {
    glob_t found{};
    glob(pattern, GLOB_BRACE, nullptr, &found);
    std::vector<std::string> paths{found.gl_pathv, found.gl_pathv + found.gl_pathc};
    globfree(&found);
    return paths;
}

}  // namespace

std::string host_name() {
    utsname names{};
    uname(&names);
    return names.nodename;
}

std::uint64_t machine_id() {
    const std::string boot = first_line_of("/proc/sys/kernel/random/boot_id");
    // Without the prefix this would be the hash of the name, which cancels when the two are combined.
    return std::hash<std::string>{}(boot.empty() ? "machine " + host_name() : boot);
}

cpu_set_t allowed_cores() {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) std::memset(&cores, 0xff, sizeof cores);
    return cores;
}

// Slingshot adapters are not in the first class.
std::vector<std::string> rdma_devices() {
    std::vector<std::string> names;
    for (const std::string& path : paths_like("/sys/class/{infiniband,cxi}/*")) {
        names.push_back(path.substr(path.rfind('/') + 1));
    }
    return names;
}

// Names prove nothing, since udev and administrators choose them.
rdma_family family_of_rdma_device(const std::string& name) {
    namespace fs = std::filesystem;
    std::error_code absent;
    if (fs::exists("/sys/class/cxi/" + name, absent)) return rdma_family::libfabric;
    const fs::path directory = "/sys/class/infiniband/" + name;
    // In older kernels Soft-RoCE lies under its interface's device, and only its `parent` tells.
    if (fs::exists(directory / "parent", absent) ||
        fs::canonical(directory, absent).native().starts_with("/sys/devices/virtual/")) {
        return rdma_family::software;
    }
    const fs::path driver = fs::read_symlink(directory / "device/driver", absent).filename();
    if (driver == "hfi1" || driver == "ib_qib") return rdma_family::omni_path;
    return driver == "efa" ? rdma_family::libfabric : rdma_family::verbs;
}

std::string adapter_for_libfabric() {
    for (const std::string& name : rdma_devices()) {
        if (family_of_rdma_device(name) == rdma_family::libfabric) return name;
    }
    return "";
}

std::string active_rdma_device() {
    const auto is_active = [](const std::string& state) {
        return first_line_of(state.c_str()).starts_with("4:");
    };
    for (const std::string& name : rdma_devices()) {
        if (family_of_rdma_device(name) == rdma_family::software && !settings::get().names_device(name))
            continue;
        const auto states = paths_like(text("/sys/class/infiniband/{}/ports/*/state", name).c_str());
        if (states.empty() || std::ranges::any_of(states, is_active)) {
            return name;  // Slingshot has no state to read.
        }
    }
    return "";
}

std::uint64_t random_number() {
    std::uint64_t number = 0;
    if (getrandom(&number, sizeof number, 0) < 0) fail_system("get a random number");
    return number;
}

}  // namespace farside
