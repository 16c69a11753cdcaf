#include "mpi/device_memory.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/fence.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "mpi/hints.hpp"

namespace farside::mpi {
namespace {

bool is_gpu_runtime(std::string_view path) {
    constexpr std::array runtimes{"libcuda.so", "libcudart", "libamdhip64", "libhsa-runtime64",
                                  "libze_loader"};
    const std::string_view file = path.substr(path.rfind('/') + 1);
    return std::any_of(runtimes.begin(), runtimes.end(),
                       [&](const char* name) { return file.starts_with(name); });
}

bool gpu_runtime_is_loaded() {
    // The loader counts the libraries it has added, so the list is searched again only when that has changed.
    static constinit relaxed<unsigned long long> additions_without_runtime;
    struct search {
        unsigned long long additions = 0;
        bool found = false;
    } state;
    const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
        auto& [additions, found] = *static_cast<search*>(data);
        additions = library->dlpi_adds;
        found = is_gpu_runtime(library->dlpi_name);
        return found || additions == additions_without_runtime.get() ? 1 : 0;
    };
    dl_iterate_phdr(visit, &state);
    if (!state.found) additions_without_runtime.set(state.additions);
    return state.found;
}

bool host_is_gpu_aware() {
    constexpr std::array queries{"MPIX_Query_cuda_support", "MPIX_Query_hip_support",
                                 "MPIX_Query_rocm_support", "MPIX_Query_ze_support"};
    return std::any_of(queries.begin(), queries.end(), [](const char* name) {
        const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, name));
        return query != nullptr && query() != 0;
    });
}

bool user_rules_out_devices(MPI_Info info, MPI_Comm comm) {
    constexpr const char* key = "mpi_assert_memory_alloc_kinds";
    auto promise = info_value(info, key);
    if (MPI_Info of_comm = MPI_INFO_NULL; !promise && PMPI_Comm_get_info(comm, &of_comm) == MPI_SUCCESS) {
        promise = info_value(of_comm, key);
        PMPI_Info_free(&of_comm);
    }
    const auto kinds = words_of(promise.value_or(""));
    return !kinds.empty() && std::all_of(kinds.begin(), kinds.end(), [](const std::string& kind) {
        return kind == "system" || kind == "mpi" || kind.starts_with("mpi:") || kind.ends_with(":host");
    });
}

}  // namespace

bool may_use_device_memory(MPI_Info info, MPI_Comm comm) {
    return !settings::get().assume_host_memory && gpu_runtime_is_loaded() && host_is_gpu_aware() &&
           !user_rules_out_devices(info, comm);
}

}  // namespace farside::mpi
