#pragma once

#include <atomic>
#include <chrono>
#include <optional>

#include "base/descriptor.hpp"

namespace farside {

// What the agent sleeps on. Other threads can take `requests` off it for a time, without waking the sleeper.
class alarm {
public:
    alarm(const descriptor& requests, const descriptor& visitors);

    // Which of the two are readable.
    struct causes {
        bool requests = false;
        bool visitors = false;
    };

    // One thread only.
    causes wait(std::optional<std::chrono::milliseconds> limit);
    void ring();
    void snooze(std::chrono::nanoseconds time);
    // If it is, wait() returns when that ends.
    bool is_snoozing() const { return !hears_requests_.load(); }

private:
    bool watch(int operation, int source, bool is_wanted);

    int requests_;
    int visitors_;
    descriptor events_;
    descriptor bell_;
    descriptor timer_;
    std::atomic<bool> hears_requests_{true};
};

}  // namespace farside
