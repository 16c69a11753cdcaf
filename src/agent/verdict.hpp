// The first word of a reply, which names the regions that have refused a command of its request.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace farside {

enum class region_id : std::uint32_t {};

// A refused command fetches zeroes, and those after it are still executed. From the lowest bit, a verdict has
// two places for a region's id plus 1, and a flag for further regions.
enum class verdict : std::uint64_t { done, malformed = ~std::uint64_t{0} };

struct refused_regions {
    std::uint64_t first : 25;
    std::uint64_t second : 25;
    std::uint64_t has_more : 14;

    static refused_regions in(verdict said) { return std::bit_cast<refused_regions>(said); }
    template <class Visit>
    void for_each_named(Visit visit) const {
        for (const std::uint64_t place : std::array<std::uint64_t, 2>{first, second}) {
            if (place != 0) visit(static_cast<region_id>(place - 1));
        }
    }
    bool names(region_id region) const {
        const std::uint64_t place = static_cast<std::uint64_t>(region) + 1;
        return first == place || second == place;
    }
};

constexpr verdict refusal_for(region_id region) { return verdict{static_cast<std::uint64_t>(region) + 1}; }

inline bool may_have_refused(verdict said, region_id region) {
    const auto refused = refused_regions::in(said);
    return refused.has_more != 0 || refused.names(region);
}

inline constexpr std::uint64_t further_refusals = std::uint64_t{1} << 50;

inline verdict with_refusal(verdict said, region_id region) {
    const auto refused = refused_regions::in(said);
    if (refused.names(region)) return said;
    const auto place = static_cast<std::uint64_t>(refusal_for(region));
    const std::uint64_t added = refused.first == 0    ? place
                                : refused.second == 0 ? place << 25
                                                      : further_refusals;
    return verdict{static_cast<std::uint64_t>(said) | added};
}

// For a request that has been carried out in parts.
inline verdict merged(verdict said, verdict part) {
    if (part == verdict::malformed) return part;
    refused_regions::in(part).for_each_named([&](region_id region) { said = with_refusal(said, region); });
    return verdict{static_cast<std::uint64_t>(said) | (static_cast<std::uint64_t>(part) & further_refusals)};
}

}  // namespace farside
