#include "transport/alarm.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/error.hpp"

namespace farside {

alarm::alarm(const descriptor& requests, const descriptor& visitors)
    : requests_{requests.number()},
      visitors_{visitors.number()},
      events_{epoll_create1(EPOLL_CLOEXEC)},
      bell_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)},
      timer_{timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)} {
    for (const int source : {requests_, visitors_, bell_.number(), timer_.number()}) {
        if (!events_ || source < 0 || !watch(EPOLL_CTL_ADD, source, true)) {
            fail_system("set up for the network");
        }
    }
}

bool alarm::watch(int operation, int source, bool is_wanted) {
    epoll_event interest{is_wanted ? EPOLLIN : 0U, {.fd = source}};
    return epoll_ctl(events_.recently_checked_number(), operation, source, &interest) == 0;
}

alarm::causes alarm::wait(std::optional<std::chrono::milliseconds> limit) {
    std::array<epoll_event, 4> ready{};
    const int count = epoll_wait(events_.recently_checked_number(), ready.data(), ready.size(),
                                 limit ? static_cast<int>(limit->count()) : -1);
    causes readable;
    for (const epoll_event& event : std::span{ready}.first(static_cast<std::size_t>(std::max(count, 0)))) {
        const int source = event.data.fd;
        eventfd_t times = 0;
        readable.requests |= source == requests_;
        readable.visitors |= source == visitors_;
        if (source == bell_.number() || source == timer_.number()) {
            eventfd_read((source == bell_.number() ? bell_ : timer_).checked_number(), &times);
        }
        if (source == timer_.number()) {
            watch(EPOLL_CTL_MOD, requests_, true);
            hears_requests_.store(true);
        }
    }
    return readable;
}

void alarm::ring() { eventfd_write(bell_.checked_number(), 1); }

// The timer is set last, so however this races with wait(), an expiry follows that puts the requests back.
void alarm::snooze(std::chrono::nanoseconds time) {
    if (hears_requests_.exchange(false)) watch(EPOLL_CTL_MOD, requests_, false);
    const itimerspec once{{}, {time.count() / std::nano::den, time.count() % std::nano::den}};
    timerfd_settime(timer_.recently_checked_number(), 0, &once, nullptr);
}

}  // namespace farside
