#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <unordered_set>
#include <vector>

#include "agent/exposure.hpp"
#include "transport/shm/arena.hpp"

namespace farside {

// A range of addresses attached to a dynamic window.
struct attachment : offset_range {
    shm::place mapped_at = shm::place::nowhere;
    // Of that segment. The program may free memory that is still attached, and get its addresses again.
    std::uint64_t serial = 0;

    // Null unless this process can map it.
    std::byte* mapping_in(shm::arena_view& owner) const {
        return mapped_at == shm::place::nowhere ? nullptr : owner.resolve(mapped_at, serial);
    }
};

// Rows may lie in different ranges, and may run from one into the next. nearest() gives the only range that
// may hold an address.
template <class Nearest>
bool ranges_cover(const piece& addresses, Nearest nearest) {
    offset_range known = nearest(addresses.start);
    if (known.holds_all(addresses)) return true;
    for (std::size_t row = 0; row < addresses.count; ++row) {
        std::uint64_t start = addresses.row(row);
        std::uint64_t bytes = addresses.block;
        while (!known.holds(start, bytes)) {
            known = nearest(start);
            if (start - known.start >= known.size) return false;
            const std::uint64_t covered = std::min(bytes, known.start + known.size - start);
            start += covered;
            bytes -= covered;
        }
    }
    return true;
}

[[noreturn]] void fail_unattached(std::uint64_t start, std::uint64_t bytes);
[[noreturn, gnu::cold, gnu::noinline]] void fail_detached();

// A rank's attachments, sorted, in its arena. Origins search them there, under a sequence lock, so that
// attaching stays local and a bad address is refused by the call that names it. The free entries are a gap
// at the latest change, so that a run of changes close together moves few others.
struct alignas(cache_line) attachment_list {
    struct entry {
        std::atomic<std::uint64_t> start;
        std::atomic<std::uint64_t> size;
        std::atomic<shm::place> mapped_at;
        std::atomic<std::uint64_t> serial;

        attachment read() const {
            return {{start.load(std::memory_order_relaxed), size.load(std::memory_order_relaxed)},
                    mapped_at.load(std::memory_order_relaxed),
                    serial.load(std::memory_order_relaxed)};
        }
        void write(const attachment& value) {
            start.store(value.start, std::memory_order_relaxed);
            size.store(value.size, std::memory_order_relaxed);
            mapped_at.store(value.mapped_at, std::memory_order_relaxed);
            serial.store(value.serial, std::memory_order_relaxed);
        }
    };

    std::atomic<std::uint64_t> version;  // Odd while the owner changes the list.
    std::atomic<shm::place> entries;
    std::atomic<std::uint64_t> count;
    std::atomic<std::uint64_t> capacity;
    std::atomic<std::uint64_t> before_gap;
    relaxed<bool> has_several_homes;  // As in the owner's region_map.

    // What a process finds that cannot map the entries. The owner then refuses what is not attached.
    static constexpr offset_range unknown{0, ~std::uint64_t{0}};

    // The only attachment that may hold the address. It may be empty.
    [[gnu::always_inline]] attachment nearest(shm::arena_view& owner, std::uint64_t address) const {
        attachment found;
        if (!try_search(owner, address, found)) [[unlikely]] {
            return wait_and_search(owner, address);
        }
        return found;
    }

    bool covers(shm::arena_view& owner, const piece& addresses) const;

private:
    [[gnu::always_inline]] bool try_search(shm::arena_view& owner, std::uint64_t address,
                                           attachment& found) const {
        // The acquires pair with the releases in attachments::edit().
        const std::uint64_t before = version.load(std::memory_order_acquire);
        // In this order, since the array never shrinks, and grows before the capacity and the count do.
        if (std::uint64_t left = count.load(std::memory_order_acquire); left > 0) {
            const std::uint64_t room = capacity.load(std::memory_order_acquire);
            const shm::place array = entries.load(std::memory_order_acquire);
            const entry* first = shm::segment_of(array) == 0
                                     ? owner.in_first_segment<entry>(array)
                                     : owner.resolve<entry>(array, owner.serial_of(shm::segment_of(array)));
            if (first == nullptr) [[unlikely]] {
                found = {unknown};
                return true;
            }
            if (const std::uint64_t low = before_gap.load(std::memory_order_relaxed); low < left) {
                const entry* high = first + room - (left - low);
                const bool is_high = low == 0 || high->start.load(std::memory_order_relaxed) <= address;
                first = is_high ? high : first;
                left = is_high ? left - low : low;
            }
            for (; left > 1; left -= left / 2) {
                if (first[left / 2].start.load(std::memory_order_relaxed) <= address) first += left / 2;
            }
            found = first->read();
        }
        fence(std::memory_order_acquire);
        return version.load(std::memory_order_relaxed) == (before & ~std::uint64_t{1});
    }
    attachment wait_and_search(shm::arena_view& owner, std::uint64_t address) const;
};

// The owner's side of an attachment_list. Attachments that overlap are listed as one range, so that an origin
// finds any of them with one search. A byte stays attached until all that hold it have been detached.
class attachments final : public region_map {
public:
    explicit attachments(attachment_list& list) : list_{list} {}

    // Both return the starts of the listed ranges that have ended or changed, whose keys must be recalled. Of
    // several attachments at one address, the shortest is detached first.
    std::vector<std::uint64_t> attach(std::uint64_t start, std::uint64_t size);
    std::optional<std::uint64_t> detach(std::uint64_t start);

    offset_range range_at(std::uint64_t address) const override {
        return list_.nearest(arena_.view(), address);
    }
    bool covers(const piece& addresses) const override { return list_.covers(arena_.view(), addresses); }
    void list_around(std::uint64_t address, std::byte* ranges, std::size_t most) const override;
    atomic_domain domain_at(std::uint64_t address) const override;

private:
    attachment_list::entry* entries() const {
        return reinterpret_cast<attachment_list::entry*>(array_.get());
    }
    attachment at(std::size_t index) const {
        return entries()[index < before_gap_ ? index : index + capacity_ - count_].read();
    }
    attachment locate(offset_range range) const;
    void move_gap(std::size_t position);
    std::size_t position_of(std::uint64_t start) const;
    void grow();
    void replace(std::size_t position, std::size_t old_count, std::span<const offset_range> ranges);
    bool has_member_at(std::uint64_t start) const;
    std::optional<std::uint64_t> detach_member(std::uint64_t start);
    template <class Change>
    void edit(Change change);

    attachment_list& list_;
    shm::arena& arena_ = shm::arena::instance();
    mutable std::mutex lock_;
    shm::arena::block array_;
    std::vector<shm::arena::block> outgrown_;
    std::size_t capacity_ = 0;
    std::size_t count_ = 0;
    std::size_t before_gap_ = 0;
    // The start and size of each attachment in a range that has had several.
    std::multiset<std::pair<std::uint64_t, std::uint64_t>> members_;
    std::unordered_multiset<std::uint64_t> empty_;  // They cover nothing, and may share a start with others.
};

}  // namespace farside
