#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>
#include <mutex>

namespace farside {

// A thread that the program does not notice: it takes no signal, and gets the core quickly and briefly.
class agent_thread {
public:
    // `body` runs until is_wanted() turns false, and `wake` makes it look.
    agent_thread(const char* name, std::function<void()> body, std::function<void()> wake)
        : name_{name}, body_{std::move(body)}, wake_{std::move(wake)} {}

    // Both may be repeated.
    void start();
    void stop();
    bool is_wanted() const { return is_wanted_.load(); }

private:
    const char* name_;
    std::function<void()> body_;
    std::function<void()> wake_;
    std::mutex lock_;
    std::atomic<bool> is_wanted_{false};
    pthread_t thread_{};
};

}  // namespace farside
