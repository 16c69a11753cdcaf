#include "engine/attachments.hpp"

#include <algorithm>

#include "base/backoff.hpp"
#include "base/error.hpp"

namespace farside {

attachment attachment_list::wait_and_search(shm::arena_view& owner, std::uint64_t address) const {
    for (backoff pace;; pace.pause()) {
        if (attachment found; try_search(owner, address, found)) return found;
    }
}

bool attachment_list::covers(shm::arena_view& owner, const piece& addresses) const {
    return ranges_cover(addresses, [&](std::uint64_t address) { return nearest(owner, address); });
}

void fail_unattached(std::uint64_t start, std::uint64_t bytes) {
    fail(errc::range, "the {} bytes at address {:#x} are not all attached. Attach them at the target first.",
         bytes, start);
}

void fail_detached() {
    fail(errc::range,
         "an operation has named memory that its target has detached. Complete it before the detach.");
}

template <class Change>
void attachments::edit(Change change) {
    const std::uint64_t before = list_.version.load(std::memory_order_relaxed);
    list_.version.store(before + 1, std::memory_order_relaxed);
    // Pairs with the fence in try_search(): a reader that sees any of the change sees the odd version.
    fence(std::memory_order_release);
    change();
    list_.before_gap.store(before_gap_, std::memory_order_relaxed);
    list_.count.store(count_, std::memory_order_release);
    list_.version.store(before + 2, std::memory_order_release);
}

std::size_t attachments::position_of(std::uint64_t start) const {
    const auto count_below = [&](std::size_t first, std::size_t end) {
        const auto is_below = [&](const auto& each) {
            return each.start.load(std::memory_order_relaxed) < start;
        };
        return static_cast<std::size_t>(std::partition_point(entries() + first, entries() + end, is_below) -
                                        (entries() + first));
    };
    if (before_gap_ > 0 && at(before_gap_ - 1).start >= start) return count_below(0, before_gap_);
    if (before_gap_ == count_ || at(before_gap_).start >= start) return before_gap_;
    return before_gap_ + count_below(before_gap_ + capacity_ - count_, capacity_);
}

// Only within edit().
void attachments::move_gap(std::size_t position) {
    attachment_list::entry* const low = entries();
    attachment_list::entry* const high = low + (capacity_ - count_);
    std::size_t index = std::exchange(before_gap_, position);
    for (; index > position; --index) high[index - 1].write(low[index - 1].read());
    for (; index < position; ++index) low[index].write(high[index].read());
}

void attachments::list_around(std::uint64_t address, std::byte* ranges, std::size_t most) const {
    const std::lock_guard guard{lock_};
    const std::size_t first = std::max(position_of(address), most / 2) - most / 2;
    const std::size_t count = std::min(most, count_ - first);
    for (std::size_t index = 0; index < count; ++index) {
        store<offset_range>(ranges + index * sizeof(offset_range), at(first + index));
    }
}

void attachments::grow() {
    const std::size_t capacity = std::max<std::size_t>(2 * capacity_, 8);
    shm::arena::block array = arena_.allocate(capacity * sizeof(attachment_list::entry));
    auto* copies = reinterpret_cast<attachment_list::entry*>(array.get());
    for (std::size_t index = 0; index < count_; ++index) copies[index].write(at(index));
    edit([&] {
        list_.entries.store(arena_.locate(copies, 1), std::memory_order_release);
        list_.capacity.store(capacity, std::memory_order_release);
        before_gap_ = count_;
    });
    // A reader may still be in the old array, so it is kept as it is. All of them take less than the new one.
    outgrown_.push_back(std::exchange(array_, std::move(array)));
    capacity_ = capacity;
}

void attachments::attach(std::uint64_t start, std::uint64_t size) {
    const std::lock_guard guard{lock_};
    if (size == 0) {
        empty_.insert(start);
        return;
    }
    if (start + size < start) fail(errc::size, "{} bytes at {:#x} run past the last address.", size, start);
    const std::size_t position = position_of(start);
    for (std::size_t index = position == 0 ? 0 : position - 1; index < std::min(position + 1, count_);
         ++index) {
        const attachment other = at(index);
        if (start < other.start + other.size && other.start < start + size) {
            fail(errc::attach, "{} bytes at {:#x} overlap the {} attached at {:#x}. Detach those first.",
                 size, start, other.size, other.start);
        }
    }
    if (count_ == capacity_) grow();
    edit([&] {
        move_gap(position);
        entries()[before_gap_++].write({{start, size}, arena_.locate(pointer_to(start), size)});
        ++count_;
    });
}

void attachments::detach(std::uint64_t start) {
    const std::lock_guard guard{lock_};
    if (const auto empty = empty_.find(start); empty != empty_.end()) {
        empty_.erase(empty);
        return;
    }
    const std::size_t position = position_of(start);
    if (position == count_ || at(position).start != start) {
        fail(errc::base, "nothing is attached at {:#x}. Pass the address that was attached.", start);
    }
    edit([&] {
        move_gap(position);
        --count_;
    });
}

}  // namespace farside
