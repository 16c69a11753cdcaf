#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace farside {

// Out of line, so that the formatter is compiled once.
std::string vtext(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
std::string text(fmt::format_string<Args...> format, Args&&... arguments) {
    return vtext(format, fmt::make_format_args(arguments...));
}

// A user's string in quotes, with control characters escaped.
std::string in_quotes(std::string_view users_text);

// The lower-case words of a value, split at commas, semicolons and white space.
std::vector<std::string> words_of(std::string_view value);

std::string_view trimmed(std::string_view value);

// The items with commas between them.
std::string listed(const std::vector<std::string>& items);

std::optional<bool> parse_boolean(std::string_view value);

// Writes "farside: <line>" to standard error in one piece.
void announce(std::string_view line) noexcept;

}  // namespace farside
