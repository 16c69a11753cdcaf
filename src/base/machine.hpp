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
// The name of an RDMA adapter that has an active port, or nothing.
std::string active_rdma_device();

// Throws if the kernel has none to give.
std::uint64_t random_number();

}  // namespace farside
