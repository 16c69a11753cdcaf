#include "base/hostility.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "base/machine.hpp"
#include "base/text.hpp"

namespace farside {
namespace {

using enum hostility::trait;

struct word {
    template <class... Traits>
    constexpr explicit word(std::string_view spelt, Traits... each)
        : name{spelt}, traits{static_cast<std::uint16_t>((0U | ... | (1U << static_cast<unsigned>(each))))} {}

    std::string_view name;
    std::uint16_t traits;
};

constexpr std::array profiles{
    word{"infiniband", early_completion, scrambled_bytes, late_sources, passing_reads, rails,
         adapter_atomics},
    word{"iwarp", early_completion, scrambled_bytes, late_sources, passing_reads, rails, no_immediates,
         no_atomics, small_limits},
    word{"unordered", scrambled_bytes, late_sources, no_order, rails, adapter_atomics, small_limits},
    word{"coherent", early_completion, late_sources, passing_reads, weak_reads, rails},
    word{"send_only", no_rdma, late_sources, rails, small_limits},
    word{"kind"}};

constexpr std::array single_traits{word{"early_completion", early_completion},
                                   word{"scrambled_bytes", scrambled_bytes},
                                   word{"late_sources", late_sources},
                                   word{"passing_reads", passing_reads},
                                   word{"weak_reads", weak_reads},
                                   word{"no_order", no_order},
                                   word{"rails", rails},
                                   word{"adapter_atomics", adapter_atomics},
                                   word{"no_immediates", no_immediates},
                                   word{"no_atomics", no_atomics},
                                   word{"no_rdma", no_rdma},
                                   word{"small_limits", small_limits},
                                   word{"between_hosts", between_hosts}};

const word* find_word(std::string name) {
    std::replace(name.begin(), name.end(), '-', '_');
    for (const std::span<const word> table :
         {std::span<const word>{profiles}, std::span<const word>{single_traits}}) {
        const auto found =
            std::find_if(table.begin(), table.end(), [&](const word& each) { return each.name == name; });
        if (found != table.end()) return &*found;
    }
    return nullptr;
}

}  // namespace

std::optional<hostility> hostility::parse(std::string_view words) {
    hostility asked{.is_on = true};
    std::optional<std::uint64_t> seed;
    bool names_network = false;
    for (const std::string& each : words_of(words)) {
        std::uint64_t number = 0;
        const auto [end, failure] = std::from_chars(each.data(), each.data() + each.size(), number);
        if (failure == std::errc{} && end == each.data() + each.size() && !seed) {
            seed = number;
        } else if (const word* known = find_word(each)) {
            asked.traits |= known->traits;
            names_network |= known != &single_traits.back();
        } else if (const auto truth = parse_boolean(each); truth && failure != std::errc{}) {
            if (!*truth) return hostility{};
        } else {
            return std::nullopt;
        }
    }
    if (!names_network) asked.traits |= profiles.front().traits;
    asked.seed = seed ? *seed : random_number() % 1'000'000;
    return asked;
}

const std::string& hostility::valid_words() {
    static const std::string sentence = [] {
        const auto names = [](std::span<const word> table) {
            std::vector<std::string> all;
            all.reserve(table.size());
            for (const word& each : table) all.emplace_back(each.name);
            return listed(all);
        };
        return text("Give one seed, such as 7, or on or off. You may add profiles ({}) and traits ({}).",
                    names(profiles), names(single_traits));
    }();
    return sentence;
}

std::string hostility::to_string() const {
    if (!is_on) return "off";
    const auto own = static_cast<std::uint16_t>(traits & ~single_traits.back().traits);
    const auto* const profile =
        std::find_if(profiles.begin(), profiles.end(), [&](const word& each) { return each.traits == own; });
    std::string value = std::to_string(seed);
    if (profile != profiles.end()) value += text(",{}", profile->name);
    for (const word& each : single_traits) {
        if ((each.traits & (profile != profiles.end() ? traits & ~own : traits)) != 0) {
            value += text(",{}", each.name);
        }
    }
    return value;
}

}  // namespace farside
