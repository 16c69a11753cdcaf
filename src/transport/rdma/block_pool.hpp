#pragma once

#include "base/sparse_array.hpp"
#include "transport/rdma/device.hpp"

namespace farside::rdma {

struct block {
    std::byte* data = nullptr;
    std::uint64_t local_key = 0;
    bool is_small = false;
};

// Registered buffers for all connections of an adapter, in two sizes. It grows with what is in flight.
class block_pool {
public:
    static constexpr std::size_t small_bytes = 256;

    explicit block_pool(adapter& device) : device_{device} {}

    // For up to a message's bytes. It has no data if there is none for now. Once the pool is large, it grows
    // only for a caller that would otherwise have nothing to wait for.
    block take(std::size_t bytes, bool is_essential) {
        std::vector<block>& vacant = vacant_[bytes <= small_bytes ? 0 : 1];
        if (vacant.empty() && !grow(bytes <= small_bytes, is_essential)) [[unlikely]] {
            return {};
        }
        const block last = vacant.back();
        vacant.pop_back();
        return last;
    }
    void give_back(const block& used) { vacant_[used.is_small ? 0 : 1].push_back(used); }

    // The errno of the latest registration that failed.
    int failure() const { return failure_; }

private:
    struct slab {
        sparse_array<std::byte> memory;
        std::unique_ptr<registration> pinned;
    };

    bool grow(bool is_small, bool is_essential);

    adapter& device_;
    std::vector<slab> slabs_;
    std::array<std::vector<block>, 2> vacant_;
    std::size_t bytes_ = 0;
    int failure_ = 0;
    std::int64_t next_try_ns_ = 0;
};

}  // namespace farside::rdma
