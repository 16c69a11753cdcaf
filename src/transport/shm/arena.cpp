#include "transport/shm/arena.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"
#include "base/fence.hpp"
#include "base/machine.hpp"

namespace farside::shm {
namespace {

// Freed memory is kept, so that making and freeing small windows needs no system call. Faulting a page in
// takes many times as long as clearing it, so more is kept for a program that keeps asking for what it has
// given back.
constexpr std::size_t usually_kept_bytes = 2 * mib;
constexpr std::size_t most_kept_bytes = 64 * mib;
constexpr int returns_before_keeping = 8;

// A forked child shares the arena with its parent, who alone may hand out or clear its memory.
constinit relaxed<bool> in_forked_child;

std::size_t page_size() {
    static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    return bytes;
}

// qemu-user reports success for MADV_REMOVE, and does nothing.
bool can_punch_holes() {
    static const bool can = [] {
        void* page = mmap(nullptr, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) return false;
        volatile char& mark = *static_cast<char*>(page);
        mark = 1;
        const bool is_cleared = madvise(page, page_size(), MADV_REMOVE) == 0 && mark == 0;
        munmap(page, page_size());
        return is_cleared;
    }();
    return can;
}

std::uint64_t memory_of_host() {
    static const std::uint64_t bytes = [] {
        struct sysinfo host {};
        sysinfo(&host);
        return (host.totalram + host.totalswap) * std::uint64_t{host.mem_unit};
    }();
    return bytes;
}

// Past the limit on file sizes, ftruncate would raise SIGXFSZ.
bool try_resize(int descriptor, std::uint64_t bytes) {
    rlimit limit{};
    getrlimit(RLIMIT_FSIZE, &limit);
    return bytes <= limit.rlim_cur && ftruncate(descriptor, static_cast<off_t>(bytes)) == 0;
}

[[noreturn]] void fail_to_resize(std::uint64_t bytes) {
    fail(errc::no_memory, "shared memory cannot grow to {} bytes. Raise `ulimit -f`.", bytes);
}

arena_view create_file() {
    arena_name name{.process_id = random_number(), .pid = getpid()};
    name.descriptor = memfd_create(name.file_name().c_str(), MFD_CLOEXEC);
    if (name.descriptor < 0) fail_system("create shared memory");
    if (!try_resize(name.descriptor, arena_header::first_segment_bytes)) {
        close(name.descriptor);
        fail_to_resize(arena_header::first_segment_bytes);
    }
    return {name, name.descriptor};
}

void clear(std::uint64_t from, std::uint64_t to) {
    if (from < to) std::memset(pointer_to(from), 0, to - from);
}

}  // namespace

arena::arena() : view_{create_file()} {
    arena_header& header = view_.header();
    header.process_id = view_.name().process_id;
    header.segments[0] = {0, file_bytes_};
    const std::size_t taken = round_up(sizeof header, cache_line);
    add_run(address_of(&header) + taken, {file_bytes_ - taken - cache_line, 0});
    pthread_atfork(nullptr, nullptr, [] { in_forked_child.set(true); });
}

arena::block arena::allocate(std::size_t bytes, std::size_t alignment) {
    if (in_forked_child.get()) fail(errc::system, "a forked child cannot allocate its parent's memory.");
    // The file is sparse, so the kernel would agree now and kill the job later.
    if (bytes > memory_of_host() || alignment > memory_of_host()) {
        fail(errc::no_memory, "{} bytes were asked for, and this host has {}. Ask for less.",
             std::max(bytes, alignment), memory_of_host());
    }
    bytes = round_up(std::max<std::size_t>(bytes, 1), cache_line);
    alignment = std::max(alignment, cache_line);
    const std::size_t padded = bytes + alignment - cache_line;

    const std::lock_guard guard{lock_};
    if (free_by_size_.empty() || free_by_size_.rbegin()->first < padded) grow(padded);
    const std::uint64_t run_start = free_by_size_.lower_bound({padded, 0})->second;
    const free_run run = remove_run(free_by_address_.find(run_start));
    const std::uint64_t start = round_up(run_start, alignment);
    const std::uint64_t end = start + bytes;
    add_run(run_start, {start - run_start, 0});
    add_run(end, {run_start + run.bytes - end, run.resident - std::min(run.resident, end - run_start)});
    in_use_.emplace(start, bytes);
    if (bytes > run.resident && std::exchange(has_given_back_, false)) {
        returns_ = std::min(returns_ + 1, returns_before_keeping);
    }
    return block{pointer_to(start)};
}

bool arena::release(void* start) {
    if (in_forked_child.get()) return true;
    const std::lock_guard guard{lock_};
    const auto used = in_use_.extract(address_of(start));
    if (used.empty()) return false;
    const std::uint64_t block_start = used.key();
    const std::uint64_t block_end = block_start + used.mapped();
    const bool keep = resident_free_bytes_ + used.mapped() <=
                      (returns_ < returns_before_keeping ? usually_kept_bytes : most_kept_bytes);

    std::uint64_t run_start = block_start;
    free_run merged{used.mapped(), used.mapped()};
    const auto absorb = [&](run_map::iterator neighbour) {
        run_start = std::min(run_start, neighbour->first);
        const free_run run = remove_run(neighbour);
        merged = {merged.bytes + run.bytes, merged.resident + run.resident};
    };
    if (const auto next = free_by_address_.find(block_end); next != free_by_address_.end()) absorb(next);
    if (auto before = free_by_address_.lower_bound(block_start); before != free_by_address_.begin()) {
        if (--before; before->first + before->second.bytes == block_start) absorb(before);
    }

    const std::uint64_t hole_start = round_up(run_start, page_size());
    const std::uint64_t hole_end = round_down(run_start + merged.bytes, page_size());
    if (!keep && hole_start < hole_end && can_punch_holes() &&
        madvise(pointer_to(hole_start), hole_end - hole_start, MADV_REMOVE) == 0) {
        clear(block_start, std::min(hole_start, block_end));
        clear(std::max(hole_end, block_start), block_end);
        merged.resident = 0;
        has_given_back_ |= used.mapped() <= most_kept_bytes;
    } else {
        clear_touched(block_start, block_end);
    }
    add_run(run_start, merged);
    return true;
}

// Clearing a page that was never touched would allocate it.
void arena::clear_touched(std::uint64_t from, std::uint64_t to) {
    constexpr std::size_t least_worth_asking = 64 * kib;
    if (to - from < least_worth_asking) return clear(from, to);
    const place first = locate(pointer_to(from), to - from);
    const std::uint64_t shift =
        from - offset_of(first) - view_.header().segments[segment_of(first)].file_offset;
    const auto seek = [&](std::uint64_t address, int what) {
        const off_t found = lseek(view_.name().descriptor, static_cast<off_t>(address - shift), what);
        if (found >= 0) return std::min(to, static_cast<std::uint64_t>(found) + shift);
        return what == SEEK_DATA && errno != ENXIO ? address : to;
    };
    while ((from = seek(from, SEEK_DATA)) < to) {
        const std::uint64_t end = seek(from, SEEK_HOLE);
        clear(std::exchange(from, end), end);
    }
}

void arena::discard(std::span<std::byte> bytes) {
    const std::uint64_t start = round_up(address_of(bytes.data()), page_size());
    const std::uint64_t end = round_down(address_of(bytes.data()) + bytes.size(), page_size());
    if (start < end && !in_forked_child.get()) madvise(pointer_to(start), end - start, MADV_REMOVE);
}

place arena::locate(const void* start, std::size_t bytes) {
    // Pairs with the release in grow().
    const std::size_t count = segment_count_.load(std::memory_order_acquire);
    for (std::size_t segment = 0; segment < count; ++segment) {
        const std::uint64_t offset = address_of(start) - address_of(view_.resolve(make_place(segment, 0)));
        if (fits(offset, std::max<std::size_t>(bytes, 1), view_.header().segments[segment].bytes)) {
            return make_place(segment, offset);
        }
    }
    return place::nowhere;
}

void arena::grow(std::size_t least_bytes) {
    const std::size_t segment = segment_count_.load(std::memory_order_relaxed);
    if (segment == max_segments) fail(errc::no_memory, "shared memory is exhausted. Free some windows.");
    // Growing by a fraction keeps the segments few. The last line of each stays unused, so that free runs
    // of segments that happen to be adjacent never merge.
    const std::uint64_t bytes = round_up(
        std::max({least_bytes + cache_line, file_bytes_ / 4, arena_header::first_segment_bytes}), 2 * mib);
    if (!try_resize(view_.name().descriptor, file_bytes_ + bytes)) fail_to_resize(file_bytes_ + bytes);
    view_.header().segments[segment] = {file_bytes_, bytes};
    add_run(address_of(view_.resolve(make_place(segment, 0))), {bytes - cache_line, 0});
    file_bytes_ += bytes;
    segment_count_.store(segment + 1, std::memory_order_release);
}

void arena::add_run(std::uint64_t address, free_run run) {
    if (run.bytes == 0) return;
    free_by_address_.emplace(address, run);
    free_by_size_.emplace(run.bytes, address);
    resident_free_bytes_ += run.resident;
}

arena::free_run arena::remove_run(run_map::iterator run) {
    const free_run removed = run->second;
    free_by_size_.erase({removed.bytes, run->first});
    free_by_address_.erase(run);
    resident_free_bytes_ -= removed.resident;
    return removed;
}

}  // namespace farside::shm
