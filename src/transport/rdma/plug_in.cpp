#include "transport/rdma/plug_in.hpp"

#include <dlfcn.h>
#include <link.h>

#include <csignal>
#include <filesystem>

#include "base/error.hpp"
#include "base/machine.hpp"

namespace farside::rdma {
namespace {

// This code is part of the command, of the library, and of the modules beside the plug-ins.
std::filesystem::path plug_in_directory() {
    Dl_info unused{};
    link_map* own = nullptr;
    dladdr1(reinterpret_cast<void*>(&plug_in_directory), &unused, reinterpret_cast<void**>(&own),
            RTLD_DL_LINKMAP);
    std::error_code ignored;
    const auto file = std::filesystem::canonical(*own->l_name != 0 ? own->l_name : "/proc/self/exe", ignored);
    auto directory = file.parent_path();
    if (directory.filename() == "farside") return directory;
    return directory.parent_path() / "lib" / "farside";
}

// Debian's libfabric brings in libinfinipath, which takes over the fatal signals as it is loaded.
void* load_keeping_signals(const std::filesystem::path& file) {
    constexpr std::array signals{SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM};
    std::array<struct sigaction, signals.size()> before{};
    for (std::size_t index = 0; index < signals.size(); ++index) {
        sigaction(signals[index], nullptr, &before[index]);
    }
    void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    for (std::size_t index = 0; index < signals.size(); ++index) {
        sigaction(signals[index], &before[index], nullptr);
    }
    return library;
}

}  // namespace

std::unique_ptr<survey> survey_with(std::string_view name, const settings& chosen, void (*at_exit)()) {
    // libfabric brings in the libraries of all its providers, which may have hooks of their own.
    if (name == name_of(network_kind::ofi) && !chosen.transports.is_explicit &&
        adapter_for_libfabric().empty()) {
        fail(errc::network, "there is no Slingshot or EFA adapter, and FARSIDE_TRANSPORTS does not name ofi");
    }
    void* library = load_keeping_signals(plug_in_directory() / text("libfarside_{}.so", name));
    void* entry = library != nullptr ? dlsym(library, "farside_survey") : nullptr;
    if (entry == nullptr) fail(errc::network, "its plug-in cannot be loaded ({})", dlerror());
    std::unique_ptr<survey> found{
        reinterpret_cast<decltype(&farside_survey)>(entry)({chosen, allowed_cores(), at_exit})};
    if (!found) fail(errc::network, "its devices cannot be listed ({})", describe_errno(errno));
    return found;
}

}  // namespace farside::rdma
