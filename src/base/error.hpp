#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "base/text.hpp"

namespace farside {

enum class errc : std::uint8_t {
    none,
    argument,
    assertion,
    attach,
    base,
    buffer,
    count,
    displacement,
    epoch,
    flavor,
    group,
    keyval,
    lock_type,
    network,
    no_memory,
    op,
    range,
    rank,
    request,
    shared,
    size,
    system,
    type,
    window,
};

// Its message gives the values, the cause and the mend. The front door adds the call.
class error : public std::runtime_error {
public:
    error(errc code, const std::string& message) : std::runtime_error{message}, code_{code} {}
    errc code() const noexcept { return code_; }

private:
    errc code_;
};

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

// The exception being handled, as an error.
error current_error();

// For a failure that no caller can be told of.
[[noreturn]] void die(std::string_view cause) noexcept;

}  // namespace farside
