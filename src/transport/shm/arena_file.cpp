#include "transport/shm/arena_file.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"

namespace farside::shm {

descriptor create_file(const arena_name& name, std::uint64_t bytes) {
    const standard_streams_guard streams;
    descriptor file{memfd_create(name.file_name().c_str(), MFD_CLOEXEC), descriptor::in_child::kept};
    if (!file)
        fail(errc::system, "cannot create shared memory with memfd_create: {}.", describe_errno(errno));
    grow_file(file, bytes);
    return file;
}

// Past the limit on file sizes, ftruncate would raise SIGXFSZ.
void grow_file(const descriptor& file, std::uint64_t bytes) {
    rlimit limit{};
    getrlimit(RLIMIT_FSIZE, &limit);
    if (bytes > limit.rlim_cur) {
        fail(errc::no_memory,
             "shared memory cannot grow to {} bytes, since a file may have {}. Raise `ulimit -f`.", bytes,
             limit.rlim_cur);
    }
    if (ftruncate(required_number(file), static_cast<off_t>(bytes)) != 0) fail_system("grow shared memory");
}

int required_number(const descriptor& file) {
    const int number = file.checked_number();
    if (number < 0) {
        fail(errc::system, "the program has closed descriptor {}, which held shared memory. Leave it open.",
             file.number());
    }
    return number;
}

void for_each_touched(const descriptor& file, std::uint64_t file_offset, std::span<std::byte> mapped,
                      const std::function<void(std::span<std::byte>)>& visit) {
    const int number = file.checked_number();
    // A file that cannot be asked counts as touched throughout.
    const auto seek = [&](std::size_t from, int what) {
        const off_t found = lseek(number, static_cast<off_t>(file_offset + from), what);
        if (found >= 0) return std::min(mapped.size(), static_cast<std::size_t>(found) - file_offset);
        return what == SEEK_DATA && errno != ENXIO ? from : mapped.size();
    };
    for (std::size_t from = 0; from < mapped.size() && (from = seek(from, SEEK_DATA)) < mapped.size();) {
        const std::size_t end = seek(from, SEEK_HOLE);
        visit(mapped.subspan(from, end - from));
        from = end;
    }
}

}  // namespace farside::shm
