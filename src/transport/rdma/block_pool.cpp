#include "transport/rdma/block_pool.hpp"

#include <cerrno>

#include "base/backoff.hpp"

namespace farside::rdma {

bool block_pool::grow(bool is_small, bool is_essential) {
    constexpr std::size_t ample_bytes = 32 * mib;
    constexpr std::int64_t pause_ns = 100'000'000;
    if ((bytes_ >= ample_bytes && !is_essential) || now_ns() < next_try_ns_) return false;

    const std::size_t each = is_small ? small_bytes : device_.has.message_bytes;
    const std::size_t bytes = (is_small ? work::most_at_once : 8) * each;
    slab added{sparse_array<std::byte>{bytes}};
    if (device_.has.needs_registration) {
        added.pinned = device_.enrol({added.memory.data(), bytes}, {.takes_results = true});
        if (!added.pinned) {
            failure_ = errno;
            next_try_ns_ = now_ns() + pause_ns;
            return false;
        }
    }
    for (std::size_t at = bytes; at > 0; at -= each) {
        give_back({&added.memory[at - each], added.pinned ? added.pinned->local_key : 0, is_small});
    }
    slabs_.push_back(std::move(added));
    bytes_ += bytes;
    return true;
}

}  // namespace farside::rdma
