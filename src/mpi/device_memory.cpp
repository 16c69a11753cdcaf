#include "mpi/device_memory.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <string_view>

#include "base/fence.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "mpi/hints.hpp"

namespace farside::mpi {
namespace {

struct gpu_vendor {
    std::array<std::string_view, 2> runtimes;
    std::string_view ucx_module;
    std::array<const char*, 2> queries;  // MPICH's and Open MPI's.
    int mpich_type;                      // For MPIX_GPU_query_support.
};

constexpr std::array<gpu_vendor, 3> vendors{
    {{{"libcuda.so", "libcudart"}, "libuct_cuda", {"MPIX_Query_cuda_support", "MPIX_Query_cuda_support"}, 0},
     {{"libze_loader", "libze_intel_gpu"},
      "libuct_ze",
      {"MPIX_Query_ze_support", "MPIX_Query_ze_support"},
      1},
     {{"libamdhip64", "libhsa-runtime64"},
      "libuct_rocm",
      {"MPIX_Query_hip_support", "MPIX_Query_rocm_support"},
      2}}};

// Each has a bit for every vendor.
struct gpu_libraries {
    std::bitset<vendors.size()> runtimes;
    std::bitset<vendors.size()> ucx_modules;

    void note(std::string_view path) {
        const auto is_it = [file = path.substr(path.rfind('/') + 1)](std::string_view name) {
            return file.starts_with(name);
        };
        for (std::size_t index = 0; index < vendors.size(); ++index) {
            if (std::ranges::any_of(vendors[index].runtimes, is_it)) runtimes.set(index);
            if (is_it(vendors[index].ucx_module)) ucx_modules.set(index);
        }
    }
};

gpu_libraries loaded_gpu_libraries() {
    // The loader counts the libraries it has added, so the list is searched again only when that has changed.
    static constinit relaxed<unsigned long long> additions_without_runtime;
    struct search {
        unsigned long long additions = 0;
        gpu_libraries found;
    } state;
    const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
        auto& [additions, found] = *static_cast<search*>(data);
        additions = library->dlpi_adds;
        found.note(library->dlpi_name);
        return additions == additions_without_runtime.get() ? 1 : 0;
    };
    dl_iterate_phdr(visit, &state);
    if (state.found.runtimes.none()) additions_without_runtime.set(state.additions);
    return state.found;
}

// A host that cannot be asked may well take such memory, as Cray's and Open MPI 4.1 take AMD's.
bool host_may_take_memory_of(const gpu_vendor& vendor) {
    void* query = nullptr;
    for (const char* name : vendor.queries) query = query != nullptr ? query : dlsym(RTLD_DEFAULT, name);
    if (query == nullptr) return true;
    // In MPICH 3.4 that query asserts. This one ends the job for a type that has no such query.
    const auto by_type = reinterpret_cast<int (*)(int, int*)>(dlsym(RTLD_DEFAULT, "MPIX_GPU_query_support"));
    if (by_type == nullptr) return reinterpret_cast<int (*)()>(query)() != 0;
    int is_supported = 0;
    return by_type(vendor.mpich_type, &is_supported) != MPI_SUCCESS || is_supported != 0;
}

bool host_may_take_device_memory() {
    const auto [runtimes, ucx_modules] = loaded_gpu_libraries();
    for (std::size_t index = 0; index < vendors.size(); ++index) {
        // UCX moves such memory even for a host that knows nothing of it.
        if (runtimes[index] && (ucx_modules[index] || host_may_take_memory_of(vendors[index]))) return true;
    }
    return false;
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
    return !settings::get().assume_host_memory && host_may_take_device_memory() &&
           !user_rules_out_devices(info, comm);
}

}  // namespace farside::mpi
