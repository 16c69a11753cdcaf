#include "engine/attachments.hpp"

#include <algorithm>

#include "base/backoff.hpp"
#include "base/error.hpp"
#include "base/long_wait.hpp"
#include "engine/mapped_memory.hpp"

namespace farside {
namespace {

offset_range hull_of(offset_range one, offset_range other) {
    const std::uint64_t start = std::min(one.start, other.start);
    return {start, std::max(one.start + one.size, other.start + other.size) - start};
}

}  // namespace

attachment attachment_list::wait_and_search(shm::arena_view& owner, std::uint64_t address) const {
    long_wait checks;
    for (backoff pace;;) {
        if (attachment found; try_search(owner, address, found)) return found;
        if (!pace.pause() || !checks.check_is_due()) continue;
        if (const auto loss = owner.name().loss()) fail(errc::network, "{}", *loss);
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

atomic_domain attachments::domain_at(std::uint64_t address) const { return farside::domain_at(address); }

attachment attachments::locate(offset_range range) const {
    const shm::place at = arena_.locate(pointer_to(range.start), range.size);
    return {range, at, arena_.view().serial_of(shm::segment_of(at))};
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

// Puts ranges in the place of `old_count` entries, in one change.
void attachments::replace(std::size_t position, std::size_t old_count, std::span<const offset_range> ranges) {
    while (count_ - old_count + ranges.size() > capacity_) grow();
    edit([&] {
        move_gap(position);
        count_ -= old_count;
        for (const offset_range& each : ranges) {
            entries()[before_gap_++].write(locate(each));
            ++count_;
        }
    });
}

std::vector<std::uint64_t> attachments::attach(std::uint64_t start, std::uint64_t size) {
    const std::lock_guard guard{lock_};
    if (size == 0) {
        empty_.insert(start);
        return {};
    }
    if (start + size < start) fail(errc::size, "{} bytes at {:#x} run past the last address.", size, start);
    if (const auto found = shm::segment::find(pointer_to(start), size);
        found && found->process_id != arena_.view().name().process_id) {
        note_several_homes();
        list_.has_several_homes.set(true);
    }
    std::size_t first = position_of(start);
    if (first > 0 && at(first - 1).holds(start, 1)) --first;

    offset_range whole{start, size};
    std::vector<std::uint64_t> ended;
    std::size_t last = first;
    for (; last < count_ && at(last).start < start + size; ++last) {
        const attachment other = at(last);
        if (!has_member_at(other.start)) members_.emplace(other.start, other.size);
        whole = hull_of(whole, other);
        const attachment now = locate(other);
        const bool is_stale = now.mapped_at != other.mapped_at || now.serial != other.serial;
        if (is_stale || !other.holds(start, size)) ended.push_back(other.start);
    }
    if (last > first) members_.emplace(start, size);
    if (last == first || !ended.empty()) replace(first, last - first, {&whole, 1});
    return ended;
}

std::optional<std::uint64_t> attachments::detach(std::uint64_t start) {
    const std::lock_guard guard{lock_};
    if (const auto empty = empty_.find(start); empty != empty_.end()) {
        empty_.erase(empty);
        return std::nullopt;
    }
    if (has_member_at(start)) return detach_member(start);
    const std::size_t position = position_of(start);
    if (position == count_ || at(position).start != start) {
        fail(errc::base, "nothing is attached at {:#x}. Pass the address that was attached.", start);
    }
    replace(position, 1, {});
    return start;
}

bool attachments::has_member_at(std::uint64_t start) const {
    const auto found = members_.lower_bound({start, 0});
    return found != members_.end() && found->first == start;
}

std::optional<std::uint64_t> attachments::detach_member(std::uint64_t start) {
    members_.erase(members_.lower_bound({start, 0}));
    const std::size_t position = position_of(start + 1) - 1;
    const offset_range whole = at(position);
    std::vector<offset_range> left;
    for (auto each = members_.lower_bound({whole.start, 0});
         each != members_.end() && whole.holds(each->first, 1); ++each) {
        const offset_range member{each->first, each->second};
        if (left.empty() || !left.back().holds(member.start, 1)) left.push_back(member);
        left.back() = hull_of(left.back(), member);
        if (left.back().size == whole.size) return std::nullopt;
    }
    replace(position, 1, left);
    return whole.start;
}

}  // namespace farside
