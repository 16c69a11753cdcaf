#pragma once

#include <sched.h>

#include <cstdint>
#include <string>

namespace farside::rdma {

// From the cores to the device with that directory in sysfs: 0 if all are beside it, or if that is unknown, 1
// if some are, and 2 if none is.
std::uint8_t distance_to(const std::string& device_directory, const cpu_set_t& cores);

}  // namespace farside::rdma
