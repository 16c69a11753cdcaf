#include "transport/shm/arena.hpp"

#include <pthread.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"
#include "transport/shm/arena_file.hpp"
#include "transport/shm/pages.hpp"

namespace farside::shm {
namespace {

// Freed memory is kept, so that making and freeing small windows needs no system call. Faulting a page in
// takes many times as long as clearing it, so more is kept for a program that keeps asking for what it has
// given back.
constexpr std::size_t usually_kept_bytes = 2 * mib;
constexpr std::size_t most_kept_bytes = 64 * mib;
constexpr int returns_before_keeping = 8;

constexpr std::size_t reserve_bytes = 8 * mib;
constexpr std::size_t most_from_reserve = mib;
constexpr std::size_t least_large_block = 4 * mib;

constexpr std::size_t segment_step = 2 * mib;
// A larger one holds only one block, and goes with it.
constexpr std::size_t largest_common_segment = most_kept_bytes + segment_step;

// Only the parent may hand out or clear the memory that the two still share.
constinit relaxed<bool> in_forked_child;

std::uint64_t memory_of_host() {
    static const std::uint64_t bytes = [] {
        struct sysinfo host {};
        sysinfo(&host);
        return (host.totalram + host.totalswap) * std::uint64_t{host.mem_unit};
    }();
    return bytes;
}

// The last line stays unused, so that free runs of adjacent segments or pools never merge.
constexpr std::size_t usable_bytes(std::size_t segment_bytes) { return segment_bytes - cache_line; }

// Enough for a block of that size, wherever it starts.
constexpr std::size_t with_padding(std::size_t bytes, std::size_t alignment) {
    return bytes + alignment - cache_line;
}

}  // namespace

arena& arena::instance() {
    static arena* const only = [] {
        auto* made = new arena;
        pthread_atfork([] { instance().prepare_fork(); }, [] { instance().resume_in_parent(); },
                       [] { instance().resume_in_child(); });
        return made;
    }();
    return *only;
}

arena::arena() : arena{arena_name::make()} {}

arena::arena(arena_name name)
    : file_{std::make_shared<descriptor>(create_file(name, arena_header::first_segment_bytes))},
      view_{{{name.process_id, name.pid_namespace, name.pid, file_->number()}}, file_} {
    arena_header& header = view_.header();
    header.process_id = name.process_id;
    header.segments[0].bytes = file_bytes_;
    header.segments[0].owners_address = address_of(&header);
    const std::size_t taken = round_up(sizeof header, cache_line);
    add_run(address_of(&header) + taken, {usable_bytes(reserve_bytes) - taken, 0, pool::reserve});
    add_run(address_of(&header) + reserve_bytes, {usable_bytes(file_bytes_) - reserve_bytes, 0, pool::first});
}

// The file is sparse, so the kernel would agree now and kill the job later.
void arena::check_size(std::size_t bytes, std::size_t alignment) {
    if (const std::size_t asked = std::max(bytes, alignment); asked > memory_of_host()) {
        fail(errc::no_memory, "{} bytes were asked for, and this host has {}. Ask for less.", asked,
             memory_of_host());
    }
}

arena::block arena::allocate(std::size_t bytes, std::size_t alignment, purpose use) {
    if (in_forked_child.get()) fail(errc::system, "a forked child cannot allocate its parent's memory.");
    check_size(bytes, alignment);
    bytes = round_up(std::max<std::size_t>(bytes, 1), alignment < page_size() ? cache_line : page_size());
    alignment = std::max(alignment, cache_line);
    const std::lock_guard guard{lock_};
    const pool from = choose_pool(with_padding(bytes, alignment), use);
    const std::uint64_t start = take(from, bytes, alignment);
    in_use_.emplace(start, used_block{bytes, use, from});
    return block{pointer_to(start)};
}

arena::pool arena::choose_pool(std::size_t padded, purpose use) const {
    if (use == purpose::bookkeeping && padded <= most_from_reserve && has_room(pool::reserve, padded)) {
        return pool::reserve;
    }
    if (has_room(pool::first, padded)) return pool::first;
    return padded < least_large_block ? pool::small : pool::large;
}

bool arena::has_room(pool in, std::size_t bytes) const {
    const auto& runs = free_by_size_[static_cast<std::size_t>(in)];
    return !runs.empty() && runs.rbegin()->first >= bytes;
}

std::uint64_t arena::take(pool from, std::size_t bytes, std::size_t alignment) {
    const std::size_t padded = with_padding(bytes, alignment);
    if (!has_room(from, padded)) {
        const std::size_t size =
            round_up(std::max(padded + cache_line, arena_header::first_segment_bytes), segment_step);
        const std::uint64_t address = grow(size);
        if (size > largest_common_segment) return round_up(address, alignment);
        add_run(address, {usable_bytes(size), 0, from});
    }
    const std::uint64_t run_start =
        free_by_size_[static_cast<std::size_t>(from)].lower_bound({padded, 0})->second;
    const free_run run = remove_run(free_by_address_.find(run_start));
    const std::uint64_t start = round_up(run_start, alignment);
    const std::uint64_t end = start + bytes;
    add_run(run_start, {start - run_start, 0, from});
    add_run(end, {run_start + run.bytes - end, run.resident - std::min(run.resident, end - run_start), from});
    if (bytes > run.resident && std::exchange(has_given_back_, false)) {
        returns_ = std::min(returns_ + 1, returns_before_keeping);
    }
    return start;
}

bool arena::release(void* start, std::optional<purpose> use) {
    if (in_forked_child.get()) return true;
    const std::lock_guard guard{lock_};
    const auto used = in_use_.find(address_of(start));
    if (used == in_use_.end() || (use && use != used->second.use)) return false;
    const std::span freed{static_cast<std::byte*>(start), used->second.bytes};
    if (used->second.use != purpose::bookkeeping) unprotect(freed);
    const pool from = used->second.from;
    in_use_.erase(used);

    const std::uint64_t block_start = address_of(start);
    if (auto home = later_segments_.upper_bound(block_start); home != later_segments_.begin()) {
        const std::span whole = (--home)->second.mapped->bytes();
        if (whole.size() > largest_common_segment && block_start - home->first < whole.size()) {
            if (!punch_hole(whole)) clear(freed);
            retire(home->first);
            return true;
        }
    }

    const bool keep = resident_free_bytes_ + freed.size() <=
                      (returns_ < returns_before_keeping ? usually_kept_bytes : most_kept_bytes);
    std::uint64_t run_start = block_start;
    free_run merged{freed.size(), freed.size(), from};
    const auto absorb = [&](run_map::iterator neighbour) {
        run_start = std::min(run_start, neighbour->first);
        const free_run run = remove_run(neighbour);
        merged = {merged.bytes + run.bytes, merged.resident + run.resident, from};
    };
    const std::uint64_t block_end = block_start + freed.size();
    if (const auto next = free_by_address_.find(block_end); next != free_by_address_.end()) absorb(next);
    if (auto before = free_by_address_.lower_bound(block_start); before != free_by_address_.begin()) {
        if (--before; before->first + before->second.bytes == block_start) absorb(before);
    }

    if (const std::span run{pointer_to(run_start), merged.bytes}; !keep && punch_hole(run)) {
        const std::span hole = pages_within(run);
        std::byte* const end = freed.data() + freed.size();
        clear({freed.data(), std::clamp(hole.data(), freed.data(), end)});
        clear({std::clamp(hole.data() + hole.size(), freed.data(), end), end});
        merged.resident = 0;
        has_given_back_ |= freed.size() <= most_kept_bytes;
    } else {
        clear(freed);
    }
    add_run(run_start, merged);
    // The segment that was emptied last is kept, so that one block which comes and goes maps nothing.
    if (is_empty_segment(run_start)) {
        const std::uint64_t earlier = std::exchange(last_emptied_, run_start);
        if (earlier != run_start) retire_if_empty(earlier);
    }
    return true;
}

void arena::clear(std::span<std::byte> bytes) const {
    constexpr std::size_t least_worth_asking = 64 * kib;
    const auto zero = [](std::span<std::byte> part) { std::memset(part.data(), 0, part.size()); };
    if (bytes.size() < least_worth_asking) return zero(bytes);
    for_each_touched(*file_, file_offset_of(bytes.data()), bytes, zero);
}

void arena::discard(std::span<std::byte> bytes) {
    if (in_forked_child.get()) return;
    unprotect(bytes);
    punch_hole(bytes);
}

place arena::locate(const void* start, std::size_t bytes) const {
    const std::uint64_t offset = address_of(start) - address_of(&view_.header());
    if (fits(offset, std::max<std::size_t>(bytes, 1), arena_header::first_segment_bytes)) {
        return make_place(0, offset);
    }
    if (!has_later_segments_.get()) return place::nowhere;
    const std::optional<location> found = segment::find(start, bytes);
    return found && found->process_id == view_.name().process_id ? found->at : place::nowhere;
}

std::uint64_t arena::file_offset_of(const void* address) const {
    const place at = locate(address, 1);
    return view_.header().segments[segment_of(at)].file_offset + offset_of(at);
}

std::uint64_t arena::grow(std::size_t bytes) {
    retire_if_empty(last_emptied_);  // It does not suit, and counts towards the limits.
    auto& extents = view_.header().segments;
    std::size_t index = 1;
    while (index < max_segments && extents[index].serial.load(std::memory_order_relaxed) != 0) ++index;
    if (index == max_segments) fail(errc::no_memory, "shared memory is exhausted. Free some windows.");
    const std::uint64_t offset = free_file_offset(bytes);
    if (offset + bytes > file_bytes_) {
        grow_file(*file_, offset + bytes);
        file_bytes_ = offset + bytes;
    }
    arena_header::extent& made = extents[index];
    made.file_offset = offset;
    made.bytes = bytes;
    made.serial.store(++last_serial_, std::memory_order_release);  // Pairs with arena_view::serial_of().
    try {
        std::shared_ptr<segment> mapped = view_.hold_segment(index);
        made.owners_address = address_of(mapped->bytes().data());
        later_segments_.emplace(made.owners_address, own_segment{index, std::move(mapped)});
    } catch (const std::exception&) {
        made.serial.store(0, std::memory_order_relaxed);
        throw;
    }
    has_later_segments_.set(true);
    return made.owners_address;
}

// The first gap that is large enough, so that the file grows with what is in use and not with what has been.
std::uint64_t arena::free_file_offset(std::size_t bytes) const {
    std::map<std::uint64_t, std::uint64_t> taken;
    for (const auto& [address, each] : later_segments_) {
        const arena_header::extent& part = view_.header().segments[each.index];
        taken.emplace(part.file_offset, part.bytes);
    }
    std::uint64_t offset = arena_header::first_segment_bytes;
    for (const auto& [start, size] : taken) {
        if (offset + bytes <= start) break;
        offset = start + size;
    }
    return offset;
}

bool arena::is_empty_segment(std::uint64_t address) const {
    const auto whole = later_segments_.find(address);
    if (whole == later_segments_.end()) return false;
    const auto run = free_by_address_.find(address);
    return run != free_by_address_.end() &&
           run->second.bytes == usable_bytes(whole->second.mapped->bytes().size());
}

void arena::retire_if_empty(std::uint64_t address) {
    if (!is_empty_segment(address)) return;
    remove_run(free_by_address_.find(address));
    punch_hole(later_segments_.at(address).mapped->bytes());
    retire(address);
}

void arena::retire(std::uint64_t address) {
    const auto retired = later_segments_.extract(address);
    view_.header().segments[retired.mapped().index].serial.store(0, std::memory_order_relaxed);
    view_.drop_freed();
    has_later_segments_.set(!later_segments_.empty());
}

void arena::add_run(std::uint64_t address, free_run run) {
    if (run.bytes == 0) return;
    free_by_address_.emplace(address, run);
    free_by_size_[static_cast<std::size_t>(run.in)].emplace(run.bytes, address);
    resident_free_bytes_ += run.resident;
}

arena::free_run arena::remove_run(run_map::iterator run) {
    const free_run removed = run->second;
    free_by_size_[static_cast<std::size_t>(removed.in)].erase({removed.bytes, run->first});
    free_by_address_.erase(run);
    resident_free_bytes_ -= removed.resident;
    return removed;
}

std::vector<file_pages> arena::pages_to_copy() const {
    std::map<std::byte*, std::span<std::byte>> blocks;
    for (const auto& [start, each] : in_use_) {
        if (each.use < purpose::lone_region) continue;
        blocks.emplace(pointer_to(start), pages_around({pointer_to(start), each.bytes}));
    }
    std::vector<file_pages> runs;
    for (const auto& [start, pages] : blocks) {
        const std::uint64_t offset = file_offset_of(pages.data());
        if (!runs.empty()) {
            file_pages& last = runs.back();
            const std::uint64_t distance = address_of(pages.data()) - address_of(last.mapped.data());
            if (distance <= last.mapped.size() && offset == last.file_offset + distance) {
                last.mapped = {last.mapped.data(), distance + pages.size()};
                continue;
            }
        }
        runs.push_back({pages, offset});
    }
    return runs;
}

void arena::prepare_fork() {
    if (in_forked_child.get()) return;
    lock_.lock();
    copied_by_child_ = pages_to_copy();
    if (!copied_by_child_.empty()) latch_.emplace();
}

void arena::resume_in_parent() {
    if (in_forked_child.get()) return;
    const int cause = errno;
    if (latch_) latch_->wait_in_parent();
    latch_.reset();
    lock_.unlock();
    errno = cause;
}

void arena::resume_in_child() {
    if (in_forked_child.get()) return;
    in_forked_child.set(true);
    if (latch_) {
        latch_->check_in_child();
        make_private(*file_, copied_by_child_);
        latch_->open_in_child();
    }
    latch_.reset();
    *file_ = {};
    lock_.unlock();
}

}  // namespace farside::shm
