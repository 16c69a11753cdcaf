// Forced in before the probes, this takes away every fence, acquire and release of the product.
#pragma once

#define fence real_fence
#include "base/fence.hpp"
#undef fence

namespace farside {
inline void fence(std::memory_order /*unused*/) { light_fence(); }
}  // namespace farside

#define memory_order_acquire memory_order_relaxed
#define memory_order_release memory_order_relaxed
#undef __ATOMIC_ACQUIRE
#define __ATOMIC_ACQUIRE __ATOMIC_RELAXED
