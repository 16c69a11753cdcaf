// Preloaded, it makes Farside's socket calls move only a part, be interrupted, or find the socket busy.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

namespace {

bool is_farside(const void* caller) {
    Dl_info library{};
    return dladdr(caller, &library) != 0 && std::strstr(library.dli_fname, "libfarside_") != nullptr;
}

// Returns false, with errno set, if the call is to fail. Otherwise it may lower `bytes`.
bool let_through(const void* caller, std::size_t& bytes) {
    if (!is_farside(caller)) return true;
    static std::atomic_flag has_reported;
    if (!has_reported.test_and_set()) std::fputs("flaky_sockets: at work\n", stderr);
    thread_local std::minstd_rand random;
    const auto fate = random() % 8;
    if (fate == 0) return errno = EINTR, false;
    if (fate == 1 && bytes != 16) return errno = EAGAIN, false;  // A new socket has room for a greeting.
    if (fate < 5 && bytes > 1) bytes = 1 + random() % (fate == 2 ? std::min<std::size_t>(bytes, 40) : bytes);
    return true;
}

template <class Call>
ssize_t with_part_of(const void* caller, msghdr message, Call call) {
    std::vector<iovec> parts{message.msg_iov, message.msg_iov + message.msg_iovlen};
    std::size_t bytes = 0;
    for (const iovec& part : parts) bytes += part.iov_len;
    if (!let_through(caller, bytes)) return -1;
    for (iovec& part : parts) bytes -= part.iov_len = std::min(part.iov_len, bytes);
    message.msg_iov = parts.data();
    return call(message);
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
    return with_part_of(__builtin_return_address(0), *message,
                        [&](msghdr& part) { return real<sendmsg>("sendmsg")(socket, &part, flags); });
}

ssize_t recvmsg(int socket, msghdr* message, int flags) {
    const auto receive = [&](msghdr& part) { return real<recvmsg>("recvmsg")(socket, &part, flags); };
    return is_farside(__builtin_return_address(0))
               ? with_part_of(__builtin_return_address(0), *message, receive)
               : receive(*message);
}

ssize_t vmsplice(int pipe, const iovec* pages, std::size_t count, unsigned flags) {
    iovec first = *pages;
    if (!let_through(__builtin_return_address(0), first.iov_len)) return -1;
    return real<vmsplice>("vmsplice")(pipe, count == 1 ? &first : pages, count, flags);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
