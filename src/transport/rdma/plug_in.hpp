#pragma once

#include "transport/rdma/device.hpp"

namespace farside::rdma {

// Loads the plug-in of that name, and the library that it needs, for good. Throws if either is missing.
std::unique_ptr<survey> survey_with(std::string_view name, const settings& chosen,
                                    void (*at_exit)() = nullptr);

}  // namespace farside::rdma
