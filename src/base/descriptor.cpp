#include "base/descriptor.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <unordered_map>

#include "base/backoff.hpp"
#include "base/memory.hpp"

namespace farside {
namespace {

constexpr int standard_streams = 3;

// An open file is marked as Farside's by the signal that it would raise, if it were ever asked to. Inodes
// would not do, since all epoll instances, eventfds and timers share one.
constexpr int own_mark = SIGSTKFLT;
constinit relaxed<bool> marks_are_refused;  // By a sandbox.
bool is_marked(int number) { return fcntl(number, F_GETSIG) == own_mark || marks_are_refused.get(); }

void close_if_own(int number) {
    if (is_marked(number)) close(number);
}

struct open_descriptors {
    std::mutex lock;
    std::unordered_map<int, descriptor::in_child> fates;
    int guards = 0;
    std::array<bool, standard_streams> has_stand_in{};

    open_descriptors() {
        pthread_atfork([] { immortal<open_descriptors>().lock.lock(); },
                       [] { immortal<open_descriptors>().lock.unlock(); },
                       [] { immortal<open_descriptors>().close_in_child(); });
    }

    // One that the program has closed still has its number here, and must not find another under it.
    int move_to_free_number(int number) const {
        while (number >= 0 && (number < standard_streams || fates.contains(number))) {
            const int moved = fcntl(number, F_DUPFD_CLOEXEC, std::max(number + 1, standard_streams));
            close(std::exchange(number, moved));
            if (moved < 0) errno = EMFILE;
        }
        return number;
    }

    void add_stand_ins() {
        for (int stream = 0; stream < standard_streams; ++stream) {
            if (fcntl(stream, F_GETFD) >= 0) continue;
            const int made = open("/", O_PATH | O_CLOEXEC);
            if (made >= standard_streams) {
                close(made);
            } else if (made >= 0) {
                has_stand_in[static_cast<std::size_t>(made)] = true;
            }
        }
    }

    void remove_stand_ins() {
        for (int stream = 0; stream < standard_streams; ++stream) {
            if (!std::exchange(has_stand_in[static_cast<std::size_t>(stream)], false)) continue;
            if (const int flags = fcntl(stream, F_GETFL); flags >= 0 && (flags & O_PATH) != 0) close(stream);
        }
    }

    void close_in_child() {
        std::erase_if(fates, [](const auto& each) {
            return each.second == descriptor::in_child::closed && (close_if_own(each.first), true);
        });
        guards = 0;
        remove_stand_ins();
        lock.unlock();
    }
};

}  // namespace

descriptor::descriptor(int number, in_child fate) {
    if (number < 0) return;
    auto& all = immortal<open_descriptors>();
    const std::lock_guard guard{all.lock};
    number_ = all.move_to_free_number(number);
    if (number_ < 0) return;
    if (fcntl(number_, F_SETSIG, own_mark) != 0) marks_are_refused.set(true);
    all.fates.emplace(number_, fate);
}

descriptor::~descriptor() {
    if (number_ < 0) return;
    auto& all = immortal<open_descriptors>();
    const std::lock_guard guard{all.lock};
    if (all.fates.erase(number_) > 0) close_if_own(number_);
}

int descriptor::checked_number() const { return is_marked(number_) ? number_ : -1; }

int descriptor::recently_checked_number() const {
    const std::int64_t now = coarse_now_ns();
    if (now == checked_ns_.get()) return number_;
    const int number = checked_number();
    if (number >= 0) checked_ns_.set(now);
    return number;
}

void descriptor::release() {
    auto& all = immortal<open_descriptors>();
    const std::lock_guard guard{all.lock};
    all.fates.erase(std::exchange(number_, -1));
}

standard_streams_guard::standard_streams_guard() {
    auto& all = immortal<open_descriptors>();
    const std::lock_guard guard{all.lock};
    ++all.guards;
    all.add_stand_ins();
}

standard_streams_guard::~standard_streams_guard() {
    const int cause = errno;
    auto& all = immortal<open_descriptors>();
    const std::lock_guard guard{all.lock};
    if (--all.guards == 0) all.remove_stand_ins();
    errno = cause;
}

}  // namespace farside
