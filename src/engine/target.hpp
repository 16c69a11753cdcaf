#pragma once

#include <atomic>
#include <cstdint>

#include "agent/action.hpp"
#include "engine/attachments.hpp"
#include "engine/bulk.hpp"
#include "engine/peer.hpp"

namespace farside {

// What is left of an operation when its call returns. Nothing is, unless `via` is set.
struct pending {
    requester* via = nullptr;
    requester::ticket ticket{};
};

// The caller's memory in a transfer.
struct buffer {
    std::uint64_t address = 0;
    shape form;
};

// One rank's region, as an origin sees it.
struct alignas(cache_line) target {
    // What the inline path reads comes first.
    std::uint64_t mapped_size = 0;  // Zero unless the region is one range that this process can address.
    std::uint64_t unit = 1;
    local_region memory;  // Its base is in the owner's address space unless the region is mapped.

    std::uint64_t size = 0;
    peer* owner = nullptr;
    std::atomic<std::uint64_t>* words = nullptr;  // Shared, for the layer above to synchronize with.
    const attachment_list* attached = nullptr;    // Set for a dynamic region, whose offsets are addresses.
    region_key key{};
    bool is_self = false;
    std::atomic<bool> has_requests{false};  // Released by region_set::add_requested().

    // The inline path. Returns false, having done nothing, unless the bytes are mapped, in range and few
    // enough for one core.
    [[gnu::always_inline]] bool reaches_inline(std::uint64_t offset, std::uint64_t bytes) const {
        return offset < mapped_size && bytes <= mapped_size - offset && bytes < least_bulk_to_mapped;
    }

    // Both check the range, and touch nothing if it is wrong. `bytes` is not zero, and may be less than
    // the shapes have.
    pending transfer(action what, std::uint64_t offset, std::size_t bytes, const std::byte* source,
                     std::byte* result) const;
    pending transfer(action what, std::uint64_t offset, const shape& form, std::size_t bytes, const buffer& source,
                     const buffer& result) const;

private:
    enum class route { mapped, requests, outside };
    route find_route(std::uint64_t start, std::uint64_t span, local_region& mapping) const;
    [[noreturn]] void fail_range(std::uint64_t start, std::uint64_t span) const;
};

}  // namespace farside
