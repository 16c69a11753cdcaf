// The library carries a private copy of fmt, and this is the only file that compiles it.
#define FMT_HEADER_ONLY
#include "base/text.hpp"

#include <algorithm>
#include <cctype>
#include <cstdio>

namespace farside {

std::string vtext(fmt::string_view format, fmt::format_args arguments) {
    return fmt::vformat(format, arguments);
}

std::string in_quotes(std::string_view users_text) { return fmt::format("{:?}", users_text); }

std::vector<std::string> words_of(std::string_view value) {
    std::vector<std::string> words;
    bool in_word = false;
    for (const char raw : value) {
        const auto letter = static_cast<unsigned char>(raw);
        const bool separates = letter == ',' || letter == ';' || std::isspace(letter) != 0;
        if (!separates && !in_word) words.emplace_back();
        if (!separates) words.back() += static_cast<char>(std::tolower(letter));
        in_word = !separates;
    }
    return words;
}

std::string_view trimmed(std::string_view value) {
    constexpr std::string_view spaces = " \t\r\n";
    value.remove_prefix(std::min(value.size(), value.find_first_not_of(spaces)));
    return value.substr(0, value.find_last_not_of(spaces) + 1);
}

std::string listed(const std::vector<std::string>& items) {
    return fmt::format("{}", fmt::join(items, ", "));
}

std::optional<bool> parse_boolean(std::string_view value) {
    const auto words = words_of(value);
    if (words.size() != 1) return std::nullopt;
    const std::string& word = words.front();
    if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
    if (word == "false" || word == "no" || word == "off" || word == "0") return false;
    return std::nullopt;
}

void announce(std::string_view line) noexcept {
    std::fprintf(stderr, "farside: %.*s\n", static_cast<int>(line.size()), line.data());
}

}  // namespace farside
