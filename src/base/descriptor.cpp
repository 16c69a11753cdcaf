#include "base/descriptor.hpp"

#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <unordered_set>

#include "base/memory.hpp"

namespace farside {
namespace {

struct open_descriptors {
    std::mutex lock;
    std::unordered_set<int> numbers;

    open_descriptors() {
        pthread_atfork([] { immortal<open_descriptors>().lock.lock(); },
                       [] { immortal<open_descriptors>().lock.unlock(); },
                       [] { immortal<open_descriptors>().close_in_child(); });
    }

    void close_in_child() {
        for (const int number : numbers) close(number);
        numbers.clear();
        lock.unlock();
    }
};

}  // namespace

descriptor::descriptor(int number) : number_{number} {
    if (number < 0) return;
    auto& all = immortal<open_descriptors>();
    const std::lock_guard guard{all.lock};
    all.numbers.insert(number);
}

descriptor::~descriptor() {
    if (number_ < 0) return;
    auto& all = immortal<open_descriptors>();
    const std::lock_guard guard{all.lock};
    if (all.numbers.erase(number_) > 0) close(number_);
}

void descriptor::release() {
    auto& all = immortal<open_descriptors>();
    const std::lock_guard guard{all.lock};
    all.numbers.erase(std::exchange(number_, -1));
}

}  // namespace farside
