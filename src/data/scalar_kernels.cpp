#ifdef __aarch64__
#pragma GCC diagnostic ignored "-Wfloat-conversion"  // Arithmetic on __fp16 is done in float.
#endif

#include "data/scalar_kernels.hpp"

#include <compare>
#include <complex>
#include <type_traits>

namespace farside {
namespace {

#ifdef __SIZEOF_FLOAT128__
using quad = __float128;
#else
using quad = long double;
#endif

#ifdef __aarch64__
using half = __fp16;  // There GCC 12 has _Float16 only in C.
#elif defined(__FLT16_MAX__)
using half = _Float16;
#endif

template <class Step>
void for_each_item(std::byte* to, std::int64_t to_stride, const std::byte* from, std::int64_t from_stride,
                   std::size_t block, std::size_t count, std::size_t item_size, Step step) {
    for (std::int64_t row = 0; row < static_cast<std::int64_t>(count); ++row) {
        for (std::size_t at = 0; at < block; at += item_size) {
            step(to + row * to_stride + at, from + row * from_stride + at);
        }
    }
}

struct one_by_one {
    template <reduction Op, class T>
    static void of(std::byte* to, std::int64_t to_stride, const std::byte* from, std::int64_t from_stride,
                   std::size_t block, std::size_t count, element /*item*/) {
        for_each_item(to, to_stride, from, from_stride, block, count, sizeof(T),
                      [](std::byte* old, const std::byte* operand) { reduce_at<Op, T>(old, operand); });
    }
};

// For the parts that std::complex is not specified for.
template <class Real>
struct plain_complex {
    Real real;
    Real imaginary;

    void operator*=(const plain_complex& other) {
        *this = {static_cast<Real>(real * other.real - imaginary * other.imaginary),
                 static_cast<Real>(real * other.imaginary + imaginary * other.real)};
    }
};

using comparison = std::partial_ordering (*)(const std::byte*, const std::byte*);

template <class T>
std::partial_ordering compare(const std::byte* left_bytes, const std::byte* right_bytes) {
    const auto left = load<T>(left_bytes);
    const auto right = load<T>(right_bytes);
    if (left < right) return std::partial_ordering::less;
    if (left > right) return std::partial_ordering::greater;
    return left == right ? std::partial_ordering::equivalent : std::partial_ordering::unordered;
}

comparison comparison_for(scalar kind) {
    switch (kind) {
        case scalar::int8: return compare<std::int8_t>;
        case scalar::int16: return compare<std::int16_t>;
        case scalar::int32: return compare<std::int32_t>;
        case scalar::int64: return compare<std::int64_t>;
        case scalar::int128: return compare<__int128_t>;
        case scalar::uint8: return compare<std::uint8_t>;
        case scalar::uint16: return compare<std::uint16_t>;
        case scalar::uint32: return compare<std::uint32_t>;
        case scalar::uint64: return compare<std::uint64_t>;
        case scalar::uint128: return compare<__uint128_t>;
#ifdef __FLT16_MAX__
        case scalar::float16: return compare<half>;
#endif
        case scalar::float32: return compare<float>;
        case scalar::float64: return compare<double>;
        case scalar::float128: return compare<quad>;
        case scalar::extended: return compare<long double>;
        default: return nullptr;
    }
}

template <reduction Op>
void combine_pairs(std::byte* to, std::int64_t to_stride, const std::byte* from, std::int64_t from_stride,
                   std::size_t block, std::size_t count, element item) {
    const comparison compare_values = comparison_for(item.value);
    const comparison compare_indices = comparison_for(item.index);
    const std::size_t index_at = item.index_offset();
    const auto wins = [&](const std::byte* operand, const std::byte* old) {
        const std::partial_ordering order = compare_values(operand, old);
        if (std::is_eq(order)) return std::is_lt(compare_indices(operand + index_at, old + index_at));
        return Op == reduction::max_location ? std::is_gt(order) : std::is_lt(order);
    };
    for_each_item(to, to_stride, from, from_stride, block, count, item.size(),
                  [&](std::byte* old, const std::byte* operand) {
                      if (Op != reduction::replace && !wins(operand, old)) return;
                      copy_tiny(old, operand, size_of(item.value));
                      copy_tiny(old + index_at, operand + index_at, size_of(item.index));
                  });
}

}  // namespace

void add_scalar_kernels(kernel_set& set) {
    kernel_filler<one_by_one> fill{set};
    fill.add_integers<__int128_t, __uint128_t>(scalar::int128, scalar::uint128);
    fill.add_reals<quad>(scalar::float128, scalar::complex_float128);
    fill.add_reals<long double>(scalar::extended, scalar::complex_extended);
    fill.add<std::complex<float>, reduction::product>(scalar::complex_float32);
    fill.add<std::complex<double>, reduction::product>(scalar::complex_float64);
    fill.add<std::complex<long double>, reduction::product>(scalar::complex_extended);
    fill.add<plain_complex<quad>, reduction::product>(scalar::complex_float128);
#ifdef __FLT16_MAX__
    fill.add_reals<half>(scalar::float16, scalar::complex_float16);
    fill.add<plain_complex<half>, reduction::product>(scalar::complex_float16);
#endif

    set.replace_pairs = combine_pairs<reduction::replace>;
    for (std::size_t kind = 0; kind < scalar_count; ++kind) {
        if (comparison_for(static_cast<scalar>(kind)) == nullptr) continue;
        set.by_reduction[static_cast<std::size_t>(reduction::max_location)][kind] =
            combine_pairs<reduction::max_location>;
        set.by_reduction[static_cast<std::size_t>(reduction::min_location)][kind] =
            combine_pairs<reduction::min_location>;
    }
}

}  // namespace farside
