#include "transport/shm/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.hpp"

namespace farside::shm {
namespace {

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

}  // namespace

std::size_t page_size() {
    static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    return bytes;
}

std::span<std::byte> pages_within(std::span<const std::byte> bytes) {
    if (bytes.size() < page_size()) return {};
    const std::uint64_t start = address_of(bytes.data());
    return {pointer_to(round_up(start, page_size())),
            pointer_to(round_down(start + bytes.size(), page_size()))};
}

std::span<std::byte> pages_around(std::span<const std::byte> bytes) {
    const std::uint64_t start = address_of(bytes.data());
    return {pointer_to(round_down(start, page_size())),
            pointer_to(round_up(start + bytes.size(), page_size()))};
}

void unprotect(std::span<std::byte> bytes) {
    const std::span<std::byte> pages = pages_within(bytes);
    if (!pages.empty()) mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE);
}

void drop_registrations(std::span<std::byte> bytes) {
    const std::span<std::byte> pages = pages_around(bytes);
    madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

bool punch_hole(std::span<std::byte> bytes) {
    const std::span<std::byte> pages = pages_within(bytes);
    return !pages.empty() && can_punch_holes() && madvise(pages.data(), pages.size(), MADV_REMOVE) == 0;
}

}  // namespace farside::shm
