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

    std::uint64_t first() const { return address + static_cast<std::uint64_t>(form.extent.low); }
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
    // Set once an operation on the region has gone by request. Released by region_set::add_requested().
    std::atomic<requester*> requests{nullptr};
    // The range that the last request went to. Concurrent callers keep none for a dynamic region.
    std::atomic<std::uint64_t> requested_size{0};
    std::uint64_t requested_start = 0;
    std::uint64_t requested_version = 0;

    // Whether the bytes are in range, for the inline path.
    [[gnu::always_inline]] bool maps(std::uint64_t offset, std::uint64_t bytes) const {
        std::uint64_t end = 0;
        return !__builtin_add_overflow(offset, bytes, &end) && end <= mapped_size;
    }

    // Whether the bytes are known to be in range, and reached by `requests`, which is then set.
    [[gnu::always_inline]] bool is_requested(std::uint64_t offset, std::uint64_t bytes) const {
        // Pairs with the release in note_requested().
        const std::uint64_t known_size = requested_size.load(std::memory_order_acquire);
        return fits(offset - requested_start, bytes, known_size) &&
               (attached == nullptr ||
                attached->version.load(std::memory_order_relaxed) == requested_version);
    }
    // After an operation at the offset has gone by request.
    void note_requested(std::uint64_t offset);

    // Both check the range, and touch nothing if it is wrong. `bytes` is not zero, and may be less than
    // the shapes have.
    pending transfer(action what, std::uint64_t offset, std::size_t bytes, const std::byte* source,
                     std::byte* result) const;
    pending transfer(action what, std::uint64_t offset, const shape& form, std::size_t bytes,
                     const buffer& source, const buffer& result) const;

private:
    enum class route { mapped, requests, outside };
    route find_route(std::uint64_t start, std::uint64_t span, local_region& mapping) const;
    [[noreturn]] void fail_range(std::uint64_t start, std::uint64_t span) const;
};

}  // namespace farside
