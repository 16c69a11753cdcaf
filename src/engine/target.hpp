#pragma once

#include <atomic>
#include <cstdint>

#include "agent/action.hpp"
#include "engine/attachments.hpp"
#include "engine/bulk.hpp"
#include "engine/network_region.hpp"
#include "engine/peer.hpp"

namespace farside {

// The caller's memory in a transfer.
struct buffer {
    std::uint64_t address = 0;
    shape form;

    std::uint64_t first() const { return address + static_cast<std::uint64_t>(form.extent.low); }
};

// One rank's region, as an origin sees it. That of a remote rank is all zeroes until it is first used.
struct alignas(cache_line) target {
    static constexpr std::uint32_t label_mask = (1 << 30) - 1;

    // What the inline path reads comes first.
    std::uint64_t mapped_size = 0;  // Zero unless the region is one range that this process can address.
    std::atomic<std::uint64_t> released_unit{0};  // The last to be set, by region_set::reach().
    local_region memory;  // Its base is in the owner's address space unless the region is mapped.

    std::uint64_t size = 0;
    // A neighbour has the first three, and a remote rank the fourth.
    peer* owner = nullptr;
    std::atomic<std::uint64_t>* words = nullptr;  // Shared, for the layer above to synchronize with.
    const attachment_list* attached = nullptr;    // For a dynamic region.
    network_region* remote = nullptr;
    region_id key{};
    std::uint32_t label : 30 = 0;  // From the region_request.
    bool is_dynamic : 1 = false;   // Its offsets are then addresses.
    bool is_self : 1 = false;
    // Set once an operation on the region has gone by request. Released by region_set::list().
    std::atomic<requester*> requests{nullptr};
    // The range that the last request went to. Concurrent callers keep none for a dynamic region.
    shortcut requested;
    std::uint64_t requested_version = 0;

    [[gnu::always_inline]] std::uint64_t unit() const {
        return released_unit.load(std::memory_order_acquire);
    }
    bool is_remote() const { return words == nullptr; }

    // Whether the bytes are in range, for the inline path.
    [[gnu::always_inline]] bool maps(std::uint64_t offset, std::uint64_t bytes) const {
        std::uint64_t end = 0;
        return !__builtin_add_overflow(offset, bytes, &end) && end <= mapped_size;
    }

    // Whether the bytes are known to be in range, and reached by `requests`, which is then set.
    [[gnu::always_inline]] bool is_requested(std::uint64_t offset, std::uint64_t bytes) const {
        return requested.holds(offset, bytes) &&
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

    // Whether this process reaches the byte by load and store.
    bool has_mapped(std::uint64_t offset) const;

    // Throws unless all of the shape lies in the region, which is not dynamic.
    void check_range(std::uint64_t offset, const shape& form) const;

    // The link on which a command follows all earlier operations on this region.
    requester& link_behind_operations() const;
    // Before an operation that a notification or an event will follow. Only a neighbour's counter is
    // `mapped`.
    [[gnu::always_inline]] void prepare_to_notify(tally* mapped) const {
        if (requester* via = requests.load(std::memory_order_acquire)) return via->expect_announcement();
        if (mapped != nullptr) prefetch_for_writing(reinterpret_cast<std::byte*>(mapped), 1);
    }
    // Adds one to a counter, after all earlier operations on this region (G5).
    [[gnu::always_inline]] pending notify(std::uint64_t offset, tally* mapped) const {
        if (requests.load(std::memory_order_acquire) == nullptr) return mapped->add(), pending{};
        requester& via = link_behind_operations();
        return {&via, via.announce(notify_action, key, offset)};
    }

    // As in requester, for the operations on this region. They do nothing unless there have been requests.
    void start_completing() const {
        on_requests([](auto& via) { via.start_completing(); });
    }
    [[gnu::always_inline]] bool complete() const {
        bool has_waited = false;
        on_requests([&](auto& via) { has_waited = via.complete(); });
        return has_waited;
    }
    void complete_locally() const {
        on_requests([](auto& via) { via.complete_locally(); });
    }
    void await_results() const {
        on_requests([](auto& via) { via.await_results(); });
    }
    // At the region's end.
    void forget_refusals() const {
        requester* via = requests.load(std::memory_order_acquire);
        if (via != nullptr) is_remote() ? remote->forget_refusals() : via->refusals().forget(key);
    }
    // Throws if the target has refused an operation, or is lost.
    [[gnu::always_inline]] void check() const {
        requester* via = requests.load(std::memory_order_acquire);
        if (via == nullptr) return;
        if (is_remote()) return remote->check();
        via->check();
        if (via->refusals().take(key)) [[unlikely]] {
            fail_detached();
        }
    }

private:
    template <class Use>
    [[gnu::always_inline]] void on_requests(Use use) const {
        requester* via = requests.load(std::memory_order_acquire);
        if (via != nullptr) is_remote() ? use(*remote) : use(*via);
    }

    pending transfer_remotely(action what, cursor there, std::size_t bytes, offset_range hull, cursor source,
                              cursor result) const;

    enum class route {
        mapped,
        requests,       // Or the kernel's copy, if it is large.
        only_requests,  // Only the owner knows what is attached.
        outside,
    };
    // Whether only the owner knows which stripes to take.
    bool needs_homes(action what) const {
        return attached != nullptr && what.is_atomic() && attached->has_several_homes.get();
    }
    route find_route(std::uint64_t start, std::uint64_t span, local_region& mapping) const;
    bool is_bulk(action what, std::size_t bytes, route way) const;
    pending transfer_rows(action what, cursor there, std::size_t bytes, std::uint64_t source,
                          std::uint64_t result) const;
    [[noreturn]] void fail_range(std::uint64_t start, std::uint64_t span) const;
};
static_assert(sizeof(target) == 2 * cache_line);
// The shortest path takes what is below the first size.
static_assert(least_bulk_to_private <= striper::least_bytes);

}  // namespace farside
