// For the tests of what must land last. They look at the data straight after the sign that it is there.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

// Never zero, and never that of the round before.
inline std::uint8_t mark_of(std::size_t round) { return static_cast<std::uint8_t>(round % 255 + 1); }

// Both sides of every change of route, and sizes that no copy ends evenly on.
inline std::size_t size_for(std::size_t round) {
    constexpr std::size_t sizes[] = {1,     2,     8,     13,    64,      255,     4099,     16384,
                                     20001, 32768, 49999, 65536, 300'007, 1 << 20, 1'500'001};
    return sizes[round % std::size(sizes)];
}
inline constexpr std::size_t largest_size = 1'500'001;

// It races with the writer on purpose.
__attribute__((no_sanitize("thread"))) inline bool last_byte_is(std::span<const std::uint8_t> data,
                                                                std::uint8_t mark) {
    return __atomic_load_n(data.data() + data.size() - 1, __ATOMIC_ACQUIRE) == mark;
}

// From the back, which is where a late part would be, and first in long steps.
__attribute__((no_sanitize("thread"))) inline bool is_whole(std::span<const std::uint8_t> data,
                                                            std::uint8_t mark) {
    const std::uint8_t* first = data.data();
    for (const std::ptrdiff_t step : {4093, 1}) {
        for (auto at = static_cast<std::ptrdiff_t>(data.size()) - 1; at >= 0; at -= step) {
            if (first[at] != mark) return false;
        }
    }
    return true;
}
