#pragma once

#include <cstdint>
#include <utility>

#include "base/fence.hpp"

namespace farside {

// Owns a file descriptor, which is never 0, 1 or 2: a program that has closed those may go on using them.
// The program may also close this one, and open a file of its own under the same number.
class descriptor {
public:
    // A forked child usually has it closed, or it would keep a dead rank's connections alive.
    enum class in_child : bool { closed, kept };

    descriptor() = default;
    // Takes what a system call has returned, also a failure, whose errno it keeps. The number may change.
    explicit descriptor(int number, in_child fate = in_child::closed);
    descriptor(descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
    descriptor& operator=(descriptor other) noexcept {
        std::swap(number_, other.number_);
        checked_ns_.set(0);
        return *this;
    }
    ~descriptor();

    explicit operator bool() const { return number_ >= 0; }
    int number() const { return number_; }
    // For calls that change the file. Negative if the program has closed it. It takes a system call.
    int checked_number() const;
    // The same for calls that each message makes, and that cannot write to a regular file. It trusts a check
    // until the kernel's next tick.
    int recently_checked_number() const;
    // For one that a library is about to close itself.
    void release();

private:
    int number_ = -1;
    mutable relaxed<std::int64_t> checked_ns_;
};

// While one lives, nothing that is opened gets the number 0, 1 or 2, not even for a moment or inside a
// library. Reading and writing those that are closed fails as before.
class standard_streams_guard {
public:
    standard_streams_guard();
    standard_streams_guard(const standard_streams_guard&) = delete;
    standard_streams_guard& operator=(const standard_streams_guard&) = delete;
    ~standard_streams_guard();
};

}  // namespace farside
