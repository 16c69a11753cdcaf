#include "base/settings.hpp"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"

namespace farside {
namespace {

// These throw what to write instead.
struct mend {
    const char* words;
};

void read_assume_host_memory(std::string_view value, settings& into) {
    const auto parsed = parse_boolean(value);
    if (!parsed) throw mend{"Set it to true or false."};
    into.assume_host_memory = *parsed;
}

void read_transports(std::string_view value, settings& into) {
    into.transports = {.shm = false, .networks = {}, .is_explicit = true};
    for (const std::string& name : words_of(value)) {
        auto& [verbs, ofi, tcp, hostile] = into.transports.networks;
        bool* named = name == "shm"                          ? &into.transports.shm
                      : name == "verbs"                      ? &verbs
                      : name == "ofi" || name == "libfabric" ? &ofi
                      : name == "tcp"                        ? &tcp
                                                             : nullptr;
        if (named == nullptr) throw mend{"List any of shm, verbs, ofi and tcp."};
        *named = true;
    }
}

void read_rails(std::string_view value, settings& into) { into.rails = words_of(value); }

// Takes the number, and the separators after it, off the front.
template <class Number>
bool take_number(std::string_view& rest, Number& number, std::string_view separators) {
    const auto [end, failure] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    rest.remove_prefix(std::min(
        rest.size(), rest.find_first_not_of(separators, static_cast<std::size_t>(end - rest.data()))));
    return failure == std::errc{};
}

void read_ports(std::string_view value, settings& into) {
    auto& [first, last] = into.ports;
    const bool is_one = value.find_first_not_of("0123456789") == std::string_view::npos;
    bool is_right = take_number(value, first, " -:.");
    last = first;
    if (!is_one) is_right = is_right && take_number(value, last, "");
    if (!is_right || !value.empty() || first == 0 || last < first) {
        throw mend{"Give a range of ports from 1 to 65535, such as 50000-50100."};
    }
}

std::optional<std::chrono::milliseconds> parse_seconds(std::string_view value, double least) {
    constexpr std::array units{"", "s", "sec", "second", "seconds"};
    double seconds = 0;
    const bool is_number = take_number(value, seconds, " ");
    const auto is_unit = [unit = std::string{value}](const char* each) {
        return strcasecmp(each, unit.c_str()) == 0;
    };
    if (!is_number || std::none_of(units.begin(), units.end(), is_unit) ||
        !(seconds >= least && seconds <= 86400)) {
        return std::nullopt;
    }
    return std::chrono::milliseconds{static_cast<std::int64_t>(seconds * 1000)};
}

void read_timeout(std::string_view value, settings& into) {
    const auto parsed = parse_seconds(value, 1);
    if (!parsed) throw mend{"Give a number of seconds from 1 to 86400."};
    into.timeout = *parsed;
}

void read_patience(std::string_view value, settings& into) {
    into.patience = parse_seconds(value, 0.1);
    if (!into.patience && parse_boolean(value) != false) {
        throw mend{"Give a number of seconds from 0.1 to 86400, or off."};
    }
}

// The ending keeps a slip, such as the program's name, from being overwritten.
void read_statistics(std::string_view value, settings& into) {
    constexpr std::string_view ending = ".json";
    const auto is_on = parse_boolean(value);
    into.keeps_statistics = is_on.value_or(true);
    if (is_on) return;
    if (value.size() < ending.size() ||
        strncasecmp(value.data() + value.size() - ending.size(), ending.data(), ending.size()) != 0) {
        throw mend{"Set it to true, false, or the name of a file that ends in .json."};
    }
    into.statistics_file = value;
}

// It is read after FARSIDE_TRANSPORTS, which it overrides.
void read_hostile(std::string_view value, settings& into) {
    const auto asked = hostility::parse(value);
    if (!asked) throw mend{hostility::valid_words().c_str()};
    if (asked->is_on) {
        into.transports = {
            asked->has(hostility::trait::between_hosts), {false, false, false, true}, true, *asked};
    }
}

struct variable {
    const char* name;
    void (*read)(std::string_view value, settings& into);
};

constexpr std::array<variable, 8> variables{{{"FARSIDE_TRANSPORTS", read_transports},
                                             {"FARSIDE_RAILS", read_rails},
                                             {"FARSIDE_PORTS", read_ports},
                                             {"FARSIDE_TIMEOUT", read_timeout},
                                             {"FARSIDE_PATIENCE", read_patience},
                                             {"FARSIDE_STATS", read_statistics},
                                             {"FARSIDE_ASSUME_HOST_MEMORY", read_assume_host_memory},
                                             {"FARSIDE_HOSTILE", read_hostile}}};

}  // namespace

std::vector<network_kind> transport_choice::allowed_networks() const {
    std::vector<network_kind> allowed;
    for (std::size_t kind = 0; kind < networks.size(); ++kind) {
        if (networks[kind]) allowed.push_back(static_cast<network_kind>(kind));
    }
    return allowed;
}

std::string transport_choice::names() const {
    std::string all = shm ? "shm" : "";
    for (const network_kind kind : allowed_networks()) {
        all += text("{}{}", all.empty() ? "" : ",", name_of(kind));
    }
    return all;
}

bool settings::names_device(const std::string& device) const {
    return std::ranges::any_of(rails, [&](const std::string& rail) {
        return strcasecmp(rail.substr(0, rail.find(':')).c_str(), device.c_str()) == 0;
    });
}

settings settings::read() {
    settings values;
    for (const auto& [name, read_into] : variables) {
        const char* value = std::getenv(name);
        if (value == nullptr || words_of(value).empty()) continue;
        try {
            read_into(trimmed(value), values);
        } catch (const mend& advice) {
            fail(errc::argument, "{} is {}. {}", name, in_quotes(value), advice.words);
        }
    }
    return values;
}

const settings& settings::get() {
    static const settings* const values = new settings{read()};  // Exit handlers may still use it.
    return *values;
}

std::vector<std::string> settings::complaints() {
    std::vector<std::string> known;
    known.reserve(variables.size());
    for (const variable& each : variables) known.emplace_back(each.name);
    std::vector<std::string> lines;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string name{*entry, std::strcspn(*entry, "=")};
        if (strncasecmp(*entry, "FARSIDE_", 8) == 0 &&
            std::find(known.begin(), known.end(), name) == known.end()) {
            lines.push_back(text("{} is not a setting, and is ignored. The settings are {}.", in_quotes(name),
                                 listed(known)));
        }
    }
    return lines;
}

}  // namespace farside
