#include "transport/shm/segment.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "transport/shm/pages.hpp"

namespace farside::shm {
namespace {

struct mapped_segments {
    static constexpr std::size_t most_remnants = 32;

    struct entry {
        std::size_t bytes;
        location start;
    };

    std::mutex lock;
    std::map<std::uint64_t, entry, std::greater<>> by_address;
    std::deque<std::span<std::byte>> remnants;  // What is being kept readable, the oldest first.

    // A forked child may free memory, and so must not find the lock held by a thread that it lacks.
    mapped_segments() {
        const auto unlock = [] { immortal<mapped_segments>().lock.unlock(); };
        pthread_atfork([] { immortal<mapped_segments>().lock.lock(); }, unlock, unlock);
    }
};

void unmap(std::span<std::byte> pages) {
    if (!pages.empty()) munmap(pages.data(), pages.size());
}

}  // namespace

segment::segment(int file, std::uint64_t file_offset, std::size_t bytes, location start) {
    void* base =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, static_cast<off_t>(file_offset));
    if (base == MAP_FAILED) {
        if (errno != ENOMEM) fail_system("map shared memory");
        fail(errc::no_memory,
             "there is no address space for {} bytes of shared memory. Raise `ulimit -v`, or "
             "vm.max_map_count.",
             bytes);
    }
    // Dumping a sparse segment would allocate all of it, once for each rank that maps it.
    madvise(base, bytes, MADV_DONTDUMP);
    bytes_ = {static_cast<std::byte*>(base), bytes};
    auto& all = immortal<mapped_segments>();
    const std::lock_guard guard{all.lock};
    all.by_address[address_of(base)] = {bytes, start};
}

segment::~segment() {
    auto& all = immortal<mapped_segments>();
    std::unique_lock guard{all.lock};
    all.by_address.erase(address_of(bytes_.data()));
    if (kept_readable_.empty()) {
        guard.unlock();
        unmap(bytes_);
        return;
    }
    // Any page of the file would keep all of it in memory.
    const std::span<std::byte> remnant = pages_around(kept_readable_);
    static_cast<void>(
        mmap(remnant.data(), remnant.size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
    unmap({bytes_.data(), remnant.data()});
    unmap({remnant.data() + remnant.size(), bytes_.data() + bytes_.size()});
    all.remnants.push_back(remnant);
    if (all.remnants.size() <= mapped_segments::most_remnants) return;
    unmap(all.remnants.front());
    all.remnants.pop_front();
}

std::optional<location> segment::find(const void* start, std::size_t bytes) {
    auto& all = immortal<mapped_segments>();
    const std::lock_guard guard{all.lock};
    const auto below = all.by_address.lower_bound(address_of(start));
    if (below == all.by_address.end()) return std::nullopt;
    const std::uint64_t offset = address_of(start) - below->first;
    if (!fits(offset, std::max<std::size_t>(bytes, 1), below->second.bytes)) return std::nullopt;
    return location{below->second.start.process_id, below->second.start.at + offset};
}

}  // namespace farside::shm
