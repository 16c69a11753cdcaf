#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace farside {

// What FARSIDE_HOSTILE asks for. docs/hostile.md describes each word.
struct hostility {
    enum class trait : std::uint8_t {
        early_completion,
        scrambled_bytes,
        late_sources,
        passing_reads,
        weak_reads,
        no_order,
        rails,
        adapter_atomics,
        no_immediates,
        no_atomics,
        no_rdma,
        small_limits,
        between_hosts,
    };

    bool is_on = false;
    std::uint16_t traits = 0;
    std::uint64_t seed = 0;

    // Returns nothing unless all the words are valid. It draws a seed if none is given.
    static std::optional<hostility> parse(std::string_view words);
    static const std::string& valid_words();

    constexpr bool has(trait wanted) const { return (traits >> static_cast<unsigned>(wanted) & 1) != 0; }
    // The value that repeats it.
    std::string to_string() const;
};

}  // namespace farside
