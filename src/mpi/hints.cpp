#include "mpi/hints.hpp"

#include <bit>
#include <charconv>
#include <set>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/text.hpp"
#include "mpi/host.hpp"

namespace farside::mpi {
namespace {

// Each of these gives the standard spelling of a value, or nothing if it is malformed.
using spelling = std::optional<std::string>;

std::string joined(const std::vector<std::string>& words) {
    std::string list;
    for (const std::string& word : words) list += (list.empty() ? "" : ",") + word;
    return list;
}

std::optional<std::size_t> parse_number(std::string_view value) {
    const std::string digits = joined(words_of(value));
    std::size_t number = 0;
    const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return failure == std::errc{} && end == digits.data() + digits.size() ? std::optional{number}
                                                                          : std::nullopt;
}

spelling as_boolean(std::string_view value) {
    const auto truth = parse_boolean(value);
    return truth ? spelling{*truth ? "true" : "false"} : std::nullopt;
}

spelling as_number(std::string_view value) {
    const auto number = parse_number(value);
    return number ? spelling{std::to_string(*number)} : std::nullopt;
}

spelling as_alignment(std::string_view value) {
    return std::has_single_bit(parse_number(value).value_or(0)) ? as_number(value) : std::nullopt;
}

spelling as_list(std::string_view value) { return joined(words_of(value)); }

spelling as_ordering(std::string_view value) {
    const auto words = words_of(value);
    if (joined(words) == "none") return "none";
    const std::set<std::string> given{words.begin(), words.end()};
    const std::set<std::string> valid{"rar", "raw", "war", "waw"};
    if (given.empty() || !std::includes(valid.begin(), valid.end(), given.begin(), given.end())) {
        return std::nullopt;
    }
    return joined({given.begin(), given.end()});
}

spelling as_operations(std::string_view value) {
    spelling word = as_list(value);
    return word == "same_op" || word == "same_op_no_op" ? word : std::nullopt;
}

struct known_key {
    const char* name;
    const char* standard_value;  // Null if it is absent by default.
    spelling (*spell)(std::string_view);
    bool only_at_creation = false;
};

constexpr const char* noncontiguous_key = "alloc_shared_noncontig";
constexpr const char* strong_key = "farside_strong_ordering";
constexpr const char* atomics_key = "farside_atomics";
constexpr const char* alignment_key = "mpi_minimum_memory_alignment";

constexpr std::array known_keys{
    known_key{"no_locks", "false", as_boolean},
    known_key{"accumulate_ordering", "rar,raw,war,waw", as_ordering},
    known_key{"accumulate_ops", "same_op_no_op", as_operations},
    known_key{"mpi_accumulate_granularity", "0", as_number},
    known_key{"same_size", "false", as_boolean},
    known_key{"same_disp_unit", "false", as_boolean},
    known_key{noncontiguous_key, "false", as_boolean, true},
    known_key{alignment_key, nullptr, as_alignment, true},
    known_key{"mpi_assert_memory_alloc_kinds", nullptr, as_list, true},
};

}  // namespace

std::optional<std::string> info_value(MPI_Info info, const char* key) {
    int length = 0;
    int found = 0;
    if (info != MPI_INFO_NULL) check_host(PMPI_Info_get_valuelen(info, key, &length, &found), "MPI_Info_get");
    if (found == 0) return std::nullopt;
    std::string value(static_cast<std::size_t>(length), '\0');
    if (length > 0) PMPI_Info_get(info, key, length, value.data(), &found);
    return value;
}

std::optional<bool> asks_for_strong_ordering(MPI_Info info) {
    const auto value = info_value(info, strong_key);
    const auto truth = value ? parse_boolean(*value) : std::nullopt;
    if (value && !truth) {
        fail(errc::argument, "the info key {} is {}. Set it to true or false.", strong_key,
             in_quotes(*value));
    }
    return truth;
}

std::optional<bool> asks_for_adapter_atomics(MPI_Info info) {
    const auto value = info_value(info, atomics_key);
    if (!value) return std::nullopt;
    const spelling word = as_list(*value);
    if (word != "adapter" && word != "cpu") {
        fail(errc::argument, "the info key {} is {}. Set it to adapter or cpu.", atomics_key,
             in_quotes(*value));
    }
    return word == "adapter";
}

void hints::read(MPI_Info info, occasion when) {
    if (info == MPI_INFO_NULL) return;
    for (const known_key& key : known_keys) {
        if (key.only_at_creation && when == occasion::later) continue;
        const auto value = info_value(info, key.name);
        const spelling spelt = value ? key.spell(*value) : std::nullopt;
        if (spelt && !spelt->empty()) given_[key.name] = *spelt;
    }
}

MPI_Info hints::to_info(std::string_view transports, bool is_strong, bool wants_adapter) const {
    MPI_Info info = MPI_INFO_NULL;
    check_host(PMPI_Info_create(&info), "MPI_Info_create");
    for (const known_key& key : known_keys) {
        const auto given = given_.find(key.name);
        const char* value = given != given_.end() ? given->second.c_str() : key.standard_value;
        if (value != nullptr) PMPI_Info_set(info, key.name, value);
    }
    PMPI_Info_set(info, "mpi_memory_alloc_kinds", "mpi,system");
    PMPI_Info_set(info, "farside_transports", std::string{transports}.c_str());
    PMPI_Info_set(info, strong_key, is_strong ? "true" : "false");
    PMPI_Info_set(info, atomics_key, wants_adapter ? "adapter" : "cpu");
    return info;
}

bool hints::allows_noncontiguous() const {
    const auto given = given_.find(noncontiguous_key);
    return given != given_.end() && given->second == "true";
}

std::size_t hints::alignment() const {
    const auto given = given_.find(alignment_key);
    return given != given_.end() ? parse_number(given->second).value_or(cache_line) : cache_line;
}

}  // namespace farside::mpi
