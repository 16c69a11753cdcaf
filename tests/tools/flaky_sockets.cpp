// Preloaded, it makes Farside's socket calls move only a part, be interrupted, or find the socket busy.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <random>

namespace {

// Returns false, with errno set, if the call is to fail. Otherwise it may lower `bytes`.
bool let_through(const void* caller, std::size_t& bytes) {
    Dl_info library{};
    if (dladdr(caller, &library) == 0 || std::strstr(library.dli_fname, "libfarside_") == nullptr) {
        return true;
    }
    static std::atomic_flag has_reported;
    if (!has_reported.test_and_set()) std::fputs("flaky_sockets: at work\n", stderr);
    thread_local std::minstd_rand random;
    const auto fate = random() % 8;
    if (fate == 0) return errno = EINTR, false;
    if (fate == 1 && bytes != 16) return errno = EAGAIN, false;  // A new socket has room for a greeting.
    if (fate < 5 && bytes > 1) bytes = 1 + random() % (fate == 2 ? std::min<std::size_t>(bytes, 40) : bytes);
    return true;
}

template <auto Function>
auto real(const char* name) {
    static const auto found = reinterpret_cast<decltype(Function)>(dlsym(RTLD_NEXT, name));
    return found;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

ssize_t send(int socket, const void* data, std::size_t bytes, int flags) {
    const std::size_t whole = bytes;
    if (!let_through(__builtin_return_address(0), bytes) && (errno == EINTR || whole >= 16)) return -1;
    return real<send>("send")(socket, data, bytes, flags);
}

ssize_t recv(int socket, void* data, std::size_t bytes, int flags) {
    return let_through(__builtin_return_address(0), bytes) ? real<recv>("recv")(socket, data, bytes, flags)
                                                           : -1;
}

ssize_t sendmsg(int socket, const msghdr* message, int flags) {
    std::array<iovec, 3> parts{};
    msghdr shortened = *message;
    std::size_t bytes = 0;
    if (message->msg_iovlen == parts.size()) {
        std::copy_n(message->msg_iov, parts.size(), parts.begin());
        for (const iovec& part : parts) bytes += part.iov_len;
        if (!let_through(__builtin_return_address(0), bytes)) return -1;
        for (iovec& part : parts) bytes -= part.iov_len = std::min(part.iov_len, bytes);
        shortened.msg_iov = parts.data();
    }
    return real<sendmsg>("sendmsg")(socket, &shortened, flags);
}

ssize_t vmsplice(int pipe, const iovec* pages, std::size_t count, unsigned flags) {
    iovec first = *pages;
    if (!let_through(__builtin_return_address(0), first.iov_len)) return -1;
    return real<vmsplice>("vmsplice")(pipe, count == 1 ? &first : pages, count, flags);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
