// Forced in before the probes, this makes every fence of the product a full one.
#pragma once

#define fence real_fence
#include "base/fence.hpp"
#undef fence

namespace farside {
inline void fence(std::memory_order /*unused*/) { real_fence(std::memory_order_seq_cst); }
}  // namespace farside
