#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/memory.hpp"

namespace farside {

// How a number is stored. `extended` is C's long double, and `bfloat16` the upper half of a float32. The
// complex kinds name the type of each part.
enum class scalar : std::uint8_t {
    none,
    int8,
    int16,
    int32,
    int64,
    int128,
    uint8,
    uint16,
    uint32,
    uint64,
    uint128,
    float16,
    float32,
    float64,
    float128,
    extended,
    bfloat16,
    complex_float16,
    complex_float32,
    complex_float64,
    complex_float128,
    complex_extended,
};
inline constexpr std::size_t scalar_count = static_cast<std::size_t>(scalar::complex_extended) + 1;

inline constexpr std::array<std::uint8_t, scalar_count> scalar_sizes{0,  1,
                                                                     2,  4,
                                                                     8,  16,
                                                                     1,  2,
                                                                     4,  8,
                                                                     16, 2,
                                                                     4,  8,
                                                                     16, sizeof(long double),
                                                                     2,  4,
                                                                     8,  16,
                                                                     32, 2 * sizeof(long double)};

constexpr std::size_t size_of(scalar kind) { return scalar_sizes[static_cast<std::size_t>(kind)]; }
constexpr bool is_integer(scalar kind) { return kind >= scalar::int8 && kind <= scalar::uint128; }
constexpr bool is_complex(scalar kind) { return kind >= scalar::complex_float16; }

// The unit of atomicity: one scalar, or a value and an index laid out as a C struct.
struct element {
    scalar value = scalar::uint8;
    scalar index = scalar::none;

    constexpr bool is_pair() const { return index != scalar::none; }
    constexpr std::size_t index_offset() const { return round_up(size_of(value), size_of(index)); }
    // From the first byte to the last. Padding after the index is not part of the element.
    constexpr std::size_t size() const {
        return is_pair() ? index_offset() + size_of(index) : size_of(value);
    }
    // Padding between value and index belongs to the user, and is never written.
    constexpr bool has_hole() const { return is_pair() && index_offset() != size_of(value); }

    friend constexpr bool operator==(element, element) = default;
};

// The scalars that one register holds, for which there are paths without a call.
enum class word_kind : std::uint8_t { integer64, real64, integer32, real32, other };

constexpr word_kind word_kind_of(scalar kind) {
    if (kind == scalar::float64) return word_kind::real64;
    if (kind == scalar::float32) return word_kind::real32;
    if (!is_integer(kind) || (size_of(kind) != 8 && size_of(kind) != 4)) return word_kind::other;
    return size_of(kind) == 8 ? word_kind::integer64 : word_kind::integer32;
}

enum class reduction : std::uint8_t {
    no_op,
    replace,
    sum,
    product,
    max,
    min,
    bit_and,
    bit_or,
    bit_xor,
    logical_and,
    logical_or,
    logical_xor,
    max_location,
    min_location,
};
inline constexpr std::size_t reduction_count = static_cast<std::size_t>(reduction::min_location) + 1;

}  // namespace farside
