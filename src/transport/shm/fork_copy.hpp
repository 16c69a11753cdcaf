// How a forked child comes by memory of its own, where its parent's is shared.
#pragma once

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
    fork_latch();
    fork_latch(const fork_latch&) = delete;
    fork_latch& operator=(const fork_latch&) = delete;
    ~fork_latch();

    // Also returns if the fork has failed, or the child has died.
    void wait_in_parent();
    // Ends the child if nothing holds its parent up.
    void check_in_child() const;
    void open_in_child() const;

private:
    bool has_pipe() const { return inlet_ && outlet_; }

    descriptor outlet_;
    descriptor inlet_;
    // For a program that has no descriptors left: System V memory, of which the kernel counts the users.
    // A child is one from the fork until it destroys the latch, or dies.
    int counted_id_ = -1;
    long counted_address_ = -1;
};

}  // namespace farside::shm
