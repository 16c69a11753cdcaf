#include "transport/shm/fork_copy.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "base/backoff.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"
#include "transport/shm/arena_file.hpp"

namespace farside::shm {
namespace {

constexpr int readable_and_writable = PROT_READ | PROT_WRITE;

struct protected_range {
    std::uint64_t start;
    std::uint64_t end;
    int protection;
};

// In order. The program may have changed protections, and a driver may have kept pages from the child.
std::vector<protected_range> shared_mappings() {
    FILE* list = std::fopen("/proc/self/maps", "re");
    if (list == nullptr) return {{0, ~std::uint64_t{0}, readable_and_writable}};
    std::vector<protected_range> found;
    std::array<char, 5> flags{};
    for (protected_range next{}; std::fscanf(list, "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]", &next.start,
                                             &next.end, flags.data()) == 3;) {
        next.protection = (flags[0] == 'r' ? PROT_READ : 0) | (flags[1] == 'w' ? PROT_WRITE : 0) |
                          (flags[2] == 'x' ? PROT_EXEC : 0);
        if (flags[3] == 's') found.push_back(next);
    }
    std::fclose(list);
    return found;
}

void replace_with_copy(const descriptor& file, file_pages part, int protection) {
    std::byte* const shared = part.mapped.data();
    const std::size_t bytes = part.mapped.size();
    void* copy =
        mmap(nullptr, bytes, readable_and_writable, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy != MAP_FAILED) {
        mprotect(shared, bytes, PROT_READ);
        for_each_touched(file, part.file_offset, part.mapped, [&](std::span<std::byte> touched) {
            std::memcpy(static_cast<std::byte*>(copy) + (touched.data() - shared), touched.data(),
                        touched.size());
        });
        mprotect(copy, bytes, protection);
    }
    // UCX's hook in mremap() drops the last argument.
    if (copy == MAP_FAILED ||
        syscall(SYS_mremap, copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, shared) == -1) {
        die("a forked child has no room for its copy of MPI's memory. Raise `ulimit -v`, or "
            "vm.max_map_count.");
    }
}

}  // namespace

void make_private(const descriptor& file, const std::vector<file_pages>& runs) {
    constexpr std::uint64_t most_at_once = 8 * mib;  // All the address space that it needs.
    const std::vector<protected_range> mappings = shared_mappings();
    for (const file_pages& run : runs) {
        const std::uint64_t first = address_of(run.mapped.data());
        const std::uint64_t last = first + run.mapped.size();
        for (auto each = std::ranges::upper_bound(mappings, first, {}, &protected_range::end);
             each != mappings.end() && each->start < last; ++each) {
            const std::uint64_t end = std::min(last, each->end);
            for (std::uint64_t at = std::max(first, each->start); at < end; at += most_at_once) {
                const std::span part{pointer_to(at), std::min(most_at_once, end - at)};
                replace_with_copy(file, {part, run.file_offset + (at - first)}, each->protection);
            }
        }
    }
}

fork_latch::fork_latch() {
    const standard_streams_guard streams;
    if (std::array<int, 2> ends{}; pipe2(ends.data(), O_CLOEXEC) == 0) {
        outlet_ = descriptor{ends[0], descriptor::in_child::kept};
        inlet_ = descriptor{ends[1], descriptor::in_child::kept};
    }
    if (has_pipe()) return;
    counted_id_ = shmget(IPC_PRIVATE, 1, 0600);
    // The hosts' hooks in shmat() and shmdt() take locks, and may want a descriptor.
    counted_address_ = syscall(SYS_shmat, counted_id_, nullptr, SHM_RDONLY);
    shmctl(counted_id_, IPC_RMID, nullptr);
}

fork_latch::~fork_latch() {
    if (counted_address_ != -1) syscall(SYS_shmdt, counted_address_);
}

void fork_latch::wait_in_parent() {
    if (!has_pipe()) {
        shmid_ds state{};
        for (backoff pace; shmctl(counted_id_, IPC_STAT, &state) == 0 && state.shm_nattch > 1;) pace.pause();
        return;
    }
    inlet_ = {};
    for (char sign = 0; read(outlet_.number(), &sign, 1) < 0 && errno == EINTR;) {
    }
}

void fork_latch::check_in_child() const {
    if (has_pipe() || counted_address_ != -1) return;
    die("a forked child cannot copy MPI's memory, since its parent has too many open files. Raise `ulimit "
        "-n`.");
}

// Closing would not do, since a child of another thread may have the pipe too.
void fork_latch::open_in_child() const {
    if (!has_pipe()) return;
    const char sign = 0;
    while (write(inlet_.number(), &sign, 1) < 0 && errno == EINTR) {
    }
}

}  // namespace farside::shm
