#pragma once

#include <farside/error.hpp>
#include <string>

#include "base/text.hpp"

namespace farside {

// Takes its arguments by value, so that callers need not keep theirs in memory.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(errc code, fmt::format_string<Args...> format,
                                                 Args... arguments) {
    throw error{code, vtext(format, fmt::make_format_args(arguments...))};
}

// Throws the error for a system call that has just set errno.
[[noreturn]] void fail_system(const char* attempt);

// What an errno means, and for a lack of descriptors the mend.
std::string describe_errno(int cause);

// The same for a call that locks memory, with the mend for a low limit on that.
std::string describe_registration_failure(int cause);

// The exception being handled, as an error.
error current_error();

// For a failure that no caller can be told of.
[[noreturn]] void die(std::string_view cause) noexcept;

// A launcher that hears of an abort may drop what it has not read yet, so this waits a moment for that.
void announce_before_abort(std::string_view message) noexcept;

}  // namespace farside
