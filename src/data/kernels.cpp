// The vector kernels. Each is written once over a vector width, and inlined into one entry function per
// instruction set.
#include "data/kernels.hpp"

#include "data/scalar_kernels.hpp"

namespace farside {
namespace {

template <class T, std::size_t Width>
struct vector_of {
    using type [[gnu::vector_size(Width)]] = T;
};

// Moves `Count` vectors, loading all before it stores any.
template <std::size_t Width, std::size_t Count = 1>
[[gnu::always_inline]] inline void move_vectors(std::byte* to, const std::byte* from) {
    typename vector_of<char, Width>::type held;
    std::memcpy(&held, from, Width);
    if constexpr (Count > 1) move_vectors<Width, Count - 1>(to + Width, from + Width);
    std::memcpy(to, &held, Width);
}

// Copies at most twice `Width` bytes.
template <std::size_t Width>
[[gnu::always_inline]] inline void copy_short(std::byte* to, const std::byte* from, std::size_t bytes) {
    if constexpr (2 * Width <= tiny_copy_limit) {
        copy_tiny(to, from, bytes);
    } else if (bytes < Width) {
        copy_short<Width / 2>(to, from, bytes);
    } else {
        move_vectors<Width>(to, from);
        move_vectors<Width>(to + bytes - Width, from + bytes - Width);
    }
}

template <std::size_t Width>
[[gnu::always_inline]] inline void copy_row(std::byte* to, const std::byte* from, std::size_t bytes) {
    if (bytes <= 2 * Width) return copy_short<Width>(to, from, bytes);
    move_vectors<Width>(to, from);
    std::size_t at = Width - address_of(to) % Width;  // Stores that straddle cache lines cost double.
    for (; at + 2 * Width <= bytes; at += 2 * Width) {
        move_vectors<Width>(to + at, from + at);
        move_vectors<Width>(to + at + Width, from + at + Width);
    }
    if (at + Width < bytes) move_vectors<Width>(to + at, from + at);
    if (at < bytes) move_vectors<Width>(to + bytes - Width, from + bytes - Width);
}

// Reduces fewer than twice `Width` bytes, by halving.
template <reduction Op, class T, std::size_t Width>
[[gnu::always_inline]] inline void reduce_short(std::byte* to, const std::byte* from, std::size_t bytes) {
    if constexpr (Width / sizeof(T) > 0) {
        if ((bytes & Width) != 0) reduce_at<Op, typename vector_of<T, Width>::type>(to, from);
        reduce_short<Op, T, Width / 2>(to + (bytes & Width), from + (bytes & Width), bytes);
    }
}

template <reduction Op, class T, std::size_t Width>
[[gnu::always_inline]] inline void reduce_row(std::byte* to, const std::byte* from, std::size_t bytes) {
    using vector = typename vector_of<T, Width>::type;
    std::size_t at = 0;
    if (bytes >= 8 * Width) {
        at = round_down((0 - address_of(to)) % Width, sizeof(T));
        reduce_short<Op, T, Width / 2>(to, from, at);
    }
    for (; at + 2 * Width <= bytes; at += 2 * Width) {
        reduce_at<Op, vector>(to + at, from + at);
        reduce_at<Op, vector>(to + at + Width, from + at + Width);
    }
    if (at < bytes) reduce_short<Op, T, Width>(to + at, from + at, bytes - at);
}

template <class Step>
[[gnu::always_inline]] inline void for_each_short_row(std::byte* to, std::int64_t to_stride,
                                                      const std::byte* from, std::int64_t from_stride,
                                                      std::size_t count, Step step) {
    // The compiler's own unrolling makes each address wait for the one before.
    const auto step_at = [&](std::int64_t row) __attribute__((always_inline)) {
        step(to + row * to_stride, from + row * from_stride);
    };
    for (; count > 4; count -= 4, to += 4 * to_stride, from += 4 * from_stride) {
        step_at(0), step_at(1), step_at(2), step_at(3);
    }
    for (std::int64_t row = 0; row < static_cast<std::int64_t>(count); ++row) step_at(row);
}

// For rows of less than twice `Width` bytes. The size is looked at once for all of them.
template <std::size_t Width>
[[gnu::always_inline]] inline void copy_short_rows(std::byte* to, std::int64_t to_stride,
                                                   const std::byte* from, std::int64_t from_stride,
                                                   std::size_t block, std::size_t count) {
    if (block == Width) {
        for_each_short_row(
            to, to_stride, from, from_stride, count,
            [](std::byte * row, const std::byte* source)
                __attribute__((always_inline)) { move_vectors<Width>(row, source); });
    } else if constexpr (Width > 1) {
        if (block < Width) return copy_short_rows<Width / 2>(to, to_stride, from, from_stride, block, count);
        for_each_short_row(
            to, to_stride, from, from_stride, count,
            [last = block - Width](std::byte * row, const std::byte* source) __attribute__((always_inline)) {
                move_vectors<Width>(row, source);
                move_vectors<Width>(row + last, source + last);
            });
    }
}

template <reduction Op, class T, std::size_t Width>
[[gnu::always_inline]] inline void combine_rows(std::byte* to, std::int64_t to_stride, const std::byte* from,
                                                std::int64_t from_stride, std::size_t block,
                                                std::size_t count) {
    if constexpr (Op == reduction::replace) {
        if (block < 2 * Width) return copy_short_rows<Width>(to, to_stride, from, from_stride, block, count);
    } else if (block == sizeof(T)) {  // A matrix column.
        return for_each_short_row(
            to, to_stride, from, from_stride, count,
            [](std::byte * row, const std::byte* source)
                __attribute__((always_inline)) { reduce_short<Op, T, sizeof(T)>(row, source, sizeof(T)); });
    }
    for (std::int64_t row = 0; row < static_cast<std::int64_t>(count); ++row) {
        if constexpr (Op == reduction::replace) {
            copy_row<Width>(to + row * to_stride, from + row * from_stride, block);
        } else {
            reduce_row<Op, T, Width>(to + row * to_stride, from + row * from_stride, block);
        }
    }
}

// A target attribute cannot depend on a template argument.
#define FARSIDE_KERNEL_FAMILY(family, width, ...)                                                      \
    struct family {                                                                                    \
        [[__VA_ARGS__]] static void copy(std::byte* to, const std::byte* from, std::size_t bytes) {    \
            copy_row<width>(to, from, bytes);                                                          \
        }                                                                                              \
        template <reduction Op, class T>                                                               \
        [[__VA_ARGS__]] static void of(std::byte* to, std::int64_t to_stride, const std::byte* from,   \
                                       std::int64_t from_stride, std::size_t block, std::size_t count, \
                                       element /*item*/) {                                             \
            combine_rows<Op, T, width>(to, to_stride, from, from_stride, block, count);                \
        }                                                                                              \
    }

FARSIDE_KERNEL_FAMILY(baseline_vectors, 16, );
#ifdef __x86_64__
FARSIDE_KERNEL_FAMILY(avx2_vectors, 32, gnu::target("avx2"));
FARSIDE_KERNEL_FAMILY(avx512_vectors, 64, gnu::target("avx512f,avx512bw,avx512dq,avx512vl"));
#endif

template <class Family>
kernel_set make_family() {
    kernel_set set{};
    set.copy = Family::copy;
    set.by_reduction[static_cast<std::size_t>(reduction::replace)].fill(
        Family::template of<reduction::replace, std::uint64_t>);
    kernel_filler<Family> fill{set};
    fill.template add_integers<std::int8_t, std::uint8_t>(scalar::int8, scalar::uint8);
    fill.template add_integers<std::int16_t, std::uint16_t>(scalar::int16, scalar::uint16);
    fill.template add_integers<std::int32_t, std::uint32_t>(scalar::int32, scalar::uint32);
    fill.template add_integers<std::int64_t, std::uint64_t>(scalar::int64, scalar::uint64);
    fill.template add_reals<float>(scalar::float32, scalar::complex_float32);
    fill.template add_reals<double>(scalar::float64, scalar::complex_float64);
    add_scalar_kernels(set);
    return set;
}

}  // namespace

std::size_t widest_vector() {
#ifdef __x86_64__
    __builtin_cpu_init();
    // VBMI2 marks the generations that run 512-bit code without lowering their clock.
    if (__builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512dq")) return 64;
    if (__builtin_cpu_supports("avx2")) return 32;
#endif
    return 16;
}

kernel_set make_kernels([[maybe_unused]] std::size_t vector_bytes) {
#ifdef __x86_64__
    if (vector_bytes == 64) return make_family<avx512_vectors>();
    if (vector_bytes == 32) return make_family<avx2_vectors>();
#endif
    return make_family<baseline_vectors>();
}

const kernel_set kernels = make_kernels(widest_vector());

void copy_to_cold(std::byte* to, const std::byte* from, std::size_t bytes) {
    if (bytes >= least_uncached_copy) return static_cast<void>(std::memmove(to, from, bytes));
#ifdef __x86_64__
    // A string move overwrites whole lines without fetching them from the other core first. Some CPUs run it
    // byte by byte if the destination is not aligned, or lies just past the source within a page.
    constexpr std::size_t page = 4 * kib;
    if (bytes >= kib && (address_of(to) - address_of(from)) % page >= cache_line) {
        const std::size_t head = (0 - address_of(to)) % cache_line;
        kernels.copy(to, from, head);
        to += head;
        from += head;
        bytes -= head;
        asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
        return;
    }
#endif
    copy_bytes(to, from, bytes);
}

}  // namespace farside
