#include "transport/tcp/page_lender.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>

#include "base/locks.hpp"
#include "transport/tcp/wire.hpp"

namespace farside::tcp {
namespace {

// Unlike send(), splice() cannot be told not to raise SIGPIPE.
ssize_t splice_quietly(const descriptor& from, const descriptor& socket, std::size_t bytes) {
    sigset_t broken_pipe;
    sigset_t before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    const ssize_t moved = splice(from.recently_checked_number(), nullptr, socket.checked_number(), nullptr,
                                 bytes, SPLICE_F_NONBLOCK);
    if (moved < static_cast<ssize_t>(bytes)) {
        const timespec no_time{};
        sigtimedwait(&broken_pipe, nullptr, &no_time);
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return moved;
}

// One for the process, and empty between uses.
struct lending_pipe {
    spin_lock lock;
    descriptor outlet;
    descriptor inlet;
    descriptor sink;
    bool works = false;

    lending_pipe() {
        const standard_streams_guard streams;
        sink = descriptor{open("/dev/null", O_WRONLY | O_CLOEXEC)};
        std::array<int, 2> ends{};
        if (!sink || pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return;
        outlet = descriptor{ends[0]};
        inlet = descriptor{ends[1]};
        works =
            fcntl(outlet.number(), F_SETPIPE_SZ, 2 * round_down(declared.max_exchange_bytes, 64 * kib)) > 0;
    }
};

}  // namespace

std::size_t lend_pages(const descriptor& socket, byte_view data) {
    auto& pipe = immortal<lending_pipe>();
    const std::unique_lock guard{pipe.lock, std::try_to_lock};
    if (!guard || !pipe.works) return 0;
    const iovec pages{const_cast<std::byte*>(data.data()), data.size()};
    const ssize_t taken = vmsplice(pipe.inlet.recently_checked_number(), &pages, 1, SPLICE_F_NONBLOCK);
    if (taken <= 0) {
        pipe.works = errno != EPERM && errno != ENOSYS && errno != EBADF;  // Others concern only these pages.
        return 0;
    }
    const ssize_t lent =
        std::max<ssize_t>(splice_quietly(pipe.outlet, socket, static_cast<std::size_t>(taken)), 0);
    if (const ssize_t left = taken - lent; left > 0) {
        pipe.works = splice(pipe.outlet.checked_number(), nullptr, pipe.sink.checked_number(), nullptr,
                            static_cast<std::size_t>(left), SPLICE_F_NONBLOCK) == left;
    }
    return static_cast<std::size_t>(lent);
}

}  // namespace farside::tcp
