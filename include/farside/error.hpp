#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace farside {

enum class errc : std::uint8_t {
    none,
    access,    // The region's flags forbid the operation.
    argument,  // An argument or a setting is wrong.
    buffer,    // A buffer is too small, or is not accessible memory.
    counter,   // There is no such counter.
    key,       // The key is not one of this group's, or its region has been destroyed.
    network,   // A peer cannot be reached, is lost, or has left the group.
    no_memory,
    op,       // The atomic operation is not defined for the type.
    range,    // The bytes lie outside the region.
    rank,     // There is no such rank.
    size,     // Something is larger than its limit.
    system,   // The operating system has refused something.
    timeout,  // A group has not formed by its deadline.

    // The rest stand for MPI's error classes, and the C++ library does not throw them.
    assertion,
    attach,
    base,
    count,
    displacement,
    epoch,
    flavor,
    group,
    keyval,
    lock_type,
    request,
    shared,
    type,
    window,
};

// The one way in which Farside reports a failure. The message gives the values, the cause and the mend.
class [[gnu::visibility("default")]] error : public std::runtime_error {
public:
    error(errc code, const std::string& message) : std::runtime_error{message}, code_{code} {}
    errc code() const noexcept { return code_; }

private:
    errc code_;
};

}  // namespace farside
