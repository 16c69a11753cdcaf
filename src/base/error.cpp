#include "base/error.hpp"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <new>
#include <system_error>

namespace farside {

void fail_system(const char* attempt) {
    const int cause = errno;
    fail(cause == ENOMEM ? errc::no_memory : errc::system, "cannot {}: {}. Check the limits of `ulimit -a`.",
         attempt, std::generic_category().message(cause));
}

std::string describe_errno(int cause) {
    if (cause == EMFILE || cause == ENFILE) return "this process has too many open files (raise `ulimit -n`)";
    return std::generic_category().message(cause);
}

std::string describe_registration_failure(int cause) {
    rlimit locked{};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    if ((cause != ENOMEM && cause != EPERM) || locked.rlim_cur == RLIM_INFINITY) return describe_errno(cause);
    return text(
        "this process may lock only {} KB of memory. Run `ulimit -l unlimited`, after raising memlock in "
        "/etc/security/limits.conf, or LimitMEMLOCK for the batch system's daemon",
        locked.rlim_cur / 1024);
}

error current_error() {
    try {
        throw;
    } catch (const error& known) {
        return known;
    } catch (const std::bad_alloc&) {
        return {errc::no_memory, "out of memory. Free some, or raise the job's memory limit."};
    } catch (const std::exception& other) {
        return {errc::system, other.what()};
    }
}

void announce_before_abort(std::string_view message) noexcept {
    announce(message);
    constexpr int most_waits = 200;
    struct stat output {};
    if (fstat(STDERR_FILENO, &output) != 0 || !S_ISFIFO(output.st_mode)) return;
    for (int waits = 0, unread = 0;
         waits < most_waits && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0; ++waits) {
        usleep(1000);
    }
}

void die(std::string_view cause) noexcept {
    announce_before_abort(cause);
    std::abort();
}

}  // namespace farside
