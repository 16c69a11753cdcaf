#include "base/error.hpp"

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

void die(std::string_view cause) noexcept {
    announce(cause);
    std::abort();
}

}  // namespace farside
