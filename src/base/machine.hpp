// Where this process runs.
#pragma once

#include <sched.h>

#include <cstdint>
#include <string>
#include <vector>

namespace farside {

std::string host_name();
// Equal for all processes of one running kernel, whatever their containers.
std::uint64_t machine_id();
cpu_set_t allowed_cores();
std::vector<std::string> rdma_devices();

enum class rdma_family : std::uint8_t {
    verbs,      // InfiniBand, RoCE or iWARP in hardware.
    software,   // Soft-RoCE or Soft-iWARP.
    omni_path,  // Or True Scale before it. The kernel emulates their verbs.
    libfabric,  // Slingshot or EFA.
};
rdma_family family_of_rdma_device(const std::string& name);
// The name of a Slingshot or EFA adapter, or nothing.
std::string adapter_for_libfabric();
// The name of an RDMA adapter that has an active port, or nothing. One in software counts only if
// FARSIDE_RAILS names it.
std::string active_rdma_device();

// Throws if the kernel has none to give.
std::uint64_t random_number();

}  // namespace farside
