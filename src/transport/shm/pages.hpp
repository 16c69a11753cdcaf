#pragma once

#include <cstddef>
#include <span>

namespace farside::shm {

std::size_t page_size();
std::span<std::byte> pages_within(std::span<const std::byte> bytes);
std::span<std::byte> pages_around(std::span<const std::byte> bytes);

// Undoes what the program may have done to the whole pages with mprotect.
void unprotect(std::span<std::byte> bytes);
// Tells the host MPI, through its hook in madvise(), to drop what it has registered of shared memory whose
// pages another process may replace. The contents stay.
void drop_registrations(std::span<std::byte> bytes);
// Gives the whole pages of shared memory back to the system, so that they read as zeroes. Returns false if
// there are none, or the system refuses. The same hook sees it.
bool punch_hole(std::span<std::byte> bytes);

}  // namespace farside::shm
