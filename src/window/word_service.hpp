// How a rank reads the words of one that it cannot map.
#pragma once

#include <cstdint>

#include "engine/region_set.hpp"

namespace farside {

inline std::uint64_t serve_words(word_span all, std::uint64_t index, std::uint64_t /*operand*/) {
    return index < all.size() ? all[index].load() : 0;
}

inline std::uint64_t read_word(region_set& regions, int rank, std::size_t index) {
    return regions.call(rank, index);
}

}  // namespace farside
