#pragma once

#include <utility>

namespace farside {

// Owns a file descriptor. A forked child has it closed, or it would keep a dead rank's connections alive.
class descriptor {
public:
    descriptor() = default;
    // Takes what a system call has returned, also a failure. It keeps errno.
    explicit descriptor(int number);
    descriptor(descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
    descriptor& operator=(descriptor other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~descriptor();

    explicit operator bool() const { return number_ >= 0; }
    int number() const { return number_; }
    // For one that a library is about to close itself.
    void release();

private:
    int number_ = -1;
};

}  // namespace farside
