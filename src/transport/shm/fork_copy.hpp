// How a forked child comes by memory of its own, where its parent's is shared.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "base/descriptor.hpp"

namespace farside::shm {

// Whole pages of a file, as they are mapped.
struct file_pages {
    std::span<std::byte> mapped;
    std::uint64_t file_offset;
};

// Puts private copies in their place, with the same protections. Only what has been touched is copied.
void make_private(const descriptor& file, const std::vector<file_pages>& runs);

// Holds the parent up in fork() while the child copies, so that the child sees none of its later stores. A
// copy made before the fork would need twice the address space.
class fork_latch {
public:
    // The flag lies in memory that stays shared.
    explicit fork_latch(std::atomic<bool>& is_open);
    // Also returns if the fork has failed, or the child has died.
    void wait_in_parent();
    void open_in_child() const;

private:
    std::atomic<bool>& is_open_;
    descriptor outlet_;
    descriptor inlet_;
};

}  // namespace farside::shm
