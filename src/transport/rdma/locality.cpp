#include "transport/rdma/locality.hpp"

#include <hwloc.h>
#include <hwloc/linux.h>

#include <memory>

namespace farside::rdma {

std::uint8_t distance_to(const std::string& device_directory, const cpu_set_t& cores) {
    const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> near{hwloc_bitmap_alloc(),
                                                                         hwloc_bitmap_free};
    if (!near ||
        hwloc_linux_read_path_as_cpumask((device_directory + "/local_cpus").c_str(), near.get()) != 0 ||
        hwloc_bitmap_iszero(near.get()) != 0) {
        return 0;
    }
    int shared = 0;
    for (unsigned core = 0; core < CPU_SETSIZE; ++core) {
        shared += CPU_ISSET(core, &cores) && hwloc_bitmap_isset(near.get(), core) != 0 ? 1 : 0;
    }
    return shared == CPU_COUNT(&cores) ? 0 : shared > 0 ? 1 : 2;
}

}  // namespace farside::rdma
