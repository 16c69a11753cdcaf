#include "transport/shm/arena_file.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "transport/shm/pages.hpp"

namespace farside::shm {
namespace {

// How many of the bytes lie in their first page, or in resident ones that follow it. SEEK_HOLE cannot be told
// where to stop, and so would walk all that follows for each block of a large stretch.
std::size_t resident_prefix(std::span<std::byte> bytes) {
    std::array<unsigned char, 1024> states{};
    std::span<std::byte> left = pages_around(bytes).subspan(page_size());
    for (std::size_t most = 16; !left.empty(); most = std::min(2 * most, states.size())) {
        const std::span asked = std::span{states}.first(std::min(most, left.size() / page_size()));
        if (mincore(left.data(), asked.size() * page_size(), asked.data()) != 0) break;
        const auto absent = std::ranges::find_if(asked, [](unsigned char state) { return (state & 1) == 0; });
        left = left.subspan(static_cast<std::size_t>(absent - asked.begin()) * page_size());
        if (absent != asked.end()) break;
    }
    return std::min(bytes.size(), static_cast<std::size_t>(left.data() - bytes.data()));
}

}  // namespace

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
    for (std::size_t from = 0; from < mapped.size();) {
        // This also finds pages that have been swapped out.
        const off_t found = lseek(number, static_cast<off_t>(file_offset + from), SEEK_DATA);
        // A file that cannot be asked counts as touched throughout.
        if (found < 0 && errno != ENXIO) return visit(mapped.subspan(from));
        if (found < 0 || (from = static_cast<std::size_t>(found) - file_offset) >= mapped.size()) return;
        const std::size_t bytes = resident_prefix(mapped.subspan(from));
        visit(mapped.subspan(from, bytes));
        from += bytes;
    }
}

}  // namespace farside::shm
