#include "transport/shm/arena_view.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "transport/shm/handover.hpp"

namespace farside::shm {
namespace {

std::string path_of(const arena_name& name) { return text("/proc/{}/fd/{}", name.pid, name.descriptor); }

}  // namespace

std::string arena_name::file_name() const { return text("farside-{:016x}", process_id); }

// In another PID namespace the path may lead to a stranger's pipe or device, which must not be opened.
bool arena_name::is_reachable() const {
    std::array<char, 64> target{};
    return readlink(path_of(*this).c_str(), target.data(), target.size() - 1) >= 0 &&
           std::string_view{target.data()}.starts_with("/memfd:" + file_name());
}

// A live process may have hidden its descriptors, and a dead one keeps its pid until it is reaped.
bool arena_name::has_ended() const {
    if (const int file = handover::file_of(process_id); file >= 0) return handover::owner_has_ended(file);
    if (is_reachable()) return false;
    const farside::descriptor process{static_cast<int>(syscall(SYS_pidfd_open, pid, 0))};
    pollfd end{process.number(), POLLIN};
    return process ? poll(&end, 1, 0) == 1 : errno == ESRCH;
}

std::optional<std::string> arena_name::loss() const {
    if (!has_ended()) return std::nullopt;
    return text("lost process {} of this host over shm: it has ended. See why it did.", pid);
}

arena_view::arena_view(const arena_name& neighbours)
    : arena_view{neighbours, handover::file_of(neighbours.process_id)} {
    if (header().process_id != name_.process_id) fail(errc::system, "process {} is not the rank", name_.pid);
}

arena_view::arena_view(const arena_name& name, int kept_file) : name_{name}, kept_file_{kept_file} {}

// The file is opened anew for each segment, so that a large host does not cost a descriptor per rank.
int arena_view::open_file() const {
    if (!name_.is_reachable()) {
        fail(errc::system, "the memory of process {} cannot be reached through /proc", name_.pid);
    }
    const int descriptor = open(path_of(name_).c_str(), O_RDWR | O_CLOEXEC);
    if (descriptor < 0) fail_system("open a neighbour's memory");
    return descriptor;
}

std::byte* arena_view::map_segment(std::size_t segment) {
    const auto [file_offset, bytes] = segment == 0
                                          ? arena_header::extent{0, arena_header::first_segment_bytes}
                                          : header().segments[segment];
    const std::lock_guard guard{mapping_};
    if (std::byte* mapped = bases_[segment].load(std::memory_order_relaxed)) return mapped;

    const int descriptor = kept_file_ >= 0 ? kept_file_ : open_file();
    void* base =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, static_cast<off_t>(file_offset));
    const int cause = errno;
    if (descriptor != kept_file_) close(descriptor);
    errno = cause;
    if (base == MAP_FAILED) fail_system("map shared memory");
    // Dumping a sparse segment would allocate all of it, once for each rank that maps it.
    madvise(base, bytes, MADV_DONTDUMP);
    bases_[segment].store(static_cast<std::byte*>(base), std::memory_order_release);
    return static_cast<std::byte*>(base);
}

}  // namespace farside::shm
