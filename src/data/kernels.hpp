#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/memory.hpp"
#include "data/element.hpp"
#include "data/layout.hpp"

namespace farside {

// Combines `count` rows of `block` bytes into as many others. Every kernel stores each aligned scalar of up
// to 8 bytes whole, which memcpy does not promise, so that a reader of one needs no lock.
using kernel = void (*)(std::byte* to, std::int64_t to_stride, const std::byte* from,
                        std::int64_t from_stride, std::size_t block, std::size_t count, element item);

struct kernel_set {
    void (*copy)(std::byte* to, const std::byte* from, std::size_t bytes);
    std::array<std::array<kernel, scalar_count>, reduction_count> by_reduction;
    kernel replace_pairs;

    kernel& at(reduction op, scalar kind) {
        return by_reduction[static_cast<std::size_t>(op)][static_cast<std::size_t>(kind)];
    }

    // Null where the reduction is not defined for the element.
    kernel find(reduction op, element item) const {
        if (op == reduction::replace && item.has_hole()) [[unlikely]] {
            return replace_pairs;
        }
        return by_reduction[static_cast<std::size_t>(op)][static_cast<std::size_t>(item.value)];
    }
};

// The widest vector that this CPU has, in bytes, and the kernels for any width up to that.
std::size_t widest_vector();
kernel_set make_kernels(std::size_t vector_bytes);

extern const kernel_set kernels;  // For widest_vector().

// Copies between one and two words, with two moves that may overlap.
template <class Word>
[[gnu::always_inline]] inline void copy_ends(std::byte* to, const std::byte* from, std::size_t bytes) {
    const auto first = load<Word>(from);
    const auto last = load<Word>(from + bytes - sizeof(Word));
    store(to, first);
    store(to + bytes - sizeof(Word), last);
}

inline constexpr std::size_t tiny_copy_limit = 16;

[[gnu::always_inline]] inline void copy_tiny(std::byte* to, const std::byte* from, std::size_t bytes) {
    if (bytes >= 8) [[likely]] {
        return copy_ends<std::uint64_t>(to, from, bytes);
    }
    if (bytes >= 4) return copy_ends<std::uint32_t>(to, from, bytes);
    if (bytes >= 2) return copy_ends<std::uint16_t>(to, from, bytes);
    if (bytes == 1) *to = *from;
}

[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
    if (bytes <= tiny_copy_limit) return copy_tiny(to, from, bytes);
    kernels.copy(to, from, bytes);
}

// For one of many short rows, which a call would cost more than.
[[gnu::always_inline]] inline void copy_short_row(std::byte* to, const std::byte* from, std::size_t bytes) {
    if (bytes <= tiny_copy_limit) return copy_tiny(to, from, bytes);
    if (bytes <= 2 * tiny_copy_limit) return copy_ends<__uint128_t>(to, from, bytes);
    kernels.copy(to, from, bytes);
}

// From about this size the C library's copy bypasses the cache, if that is too small for it.
inline constexpr std::size_t least_uncached_copy = 16 * mib;

// For a destination that is not in this core's cache, such as one that another core holds. It may store
// scalars in parts.
void copy_to_cold(std::byte* to, const std::byte* from, std::size_t bytes);

// For put and get, which need not store scalars whole.
[[gnu::always_inline]] inline void copy_data(std::byte* to, const std::byte* from, std::size_t bytes) {
    if (bytes >= 8 * kib) [[unlikely]] {
        return copy_to_cold(to, from, bytes);
    }
    copy_bytes(to, from, bytes);
}

[[gnu::always_inline]] inline bool equal_tiny(const std::byte* left, const std::byte* right,
                                              std::size_t bytes) {
    if (bytes == 8) return load<std::uint64_t>(left) == load<std::uint64_t>(right);
    if (bytes == 4) return load<std::uint32_t>(left) == load<std::uint32_t>(right);
    return std::memcmp(left, right, bytes) == 0;
}

// The pieces hold addresses, and have rows of the same size and number.
inline void combine(kernel run, const piece& to, const piece& from, element item) {
    run(pointer_to(to.start), to.stride, pointer_to(from.start), from.stride, to.block, to.count, item);
}

inline void copy_rows(const piece& to, const piece& from) {
    combine(kernels.find(reduction::replace, element{}), to, from, {});
}

template <class T>
[[gnu::always_inline]] inline void add_one(std::byte* to, const std::byte* from) {
    store<T>(to, load<T>(to) + load<T>(from));
}

// Does the commonest reductions of one scalar without a call. Returns false for the others.
[[gnu::always_inline]] inline bool try_combine_one(reduction op, scalar kind, std::byte* to,
                                                   const std::byte* from) {
    if (op == reduction::sum) {
        if (kind == scalar::int64 || kind == scalar::uint64) return add_one<std::uint64_t>(to, from), true;
        if (kind == scalar::float64) return add_one<double>(to, from), true;
        if (kind == scalar::int32 || kind == scalar::uint32) return add_one<std::uint32_t>(to, from), true;
    }
    if (op != reduction::replace || size_of(kind) > tiny_copy_limit) return false;
    copy_tiny(to, from, size_of(kind));
    return true;
}

}  // namespace farside
