#ifdef __aarch64__
#pragma GCC diagnostic ignored "-Wfloat-conversion"  // Arithmetic on __fp16 is done in float.
#endif

#include "data/scalar_kernels.hpp"

#include <bit>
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
    const auto along = [&](std::byte * old, std::int64_t old_stride, const std::byte* operand,
                           std::int64_t operand_stride, std::size_t items) __attribute__((always_inline)) {
#pragma GCC unroll 4
        for (; items > 0; --items, old += old_stride, operand += operand_stride) step(old, operand);
    };
    // As for pairs with padding behind them.
    if (block == item_size) return along(to, to_stride, from, from_stride, count);
    const auto item_stride = static_cast<std::int64_t>(item_size);
    for (std::int64_t row = 0; row < static_cast<std::int64_t>(count); ++row) {
        along(to + row * to_stride, item_stride, from + row * from_stride, item_stride, block / item_size);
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

struct brain_float {
    std::uint16_t bits;

    float widened() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
    // A tie rounds away from zero, as in MPICH, which is the only host with this type.
    void operator+=(const brain_float& other) {
        bits = static_cast<std::uint16_t>(
            (std::bit_cast<std::uint32_t>(widened() + other.widened()) + 0x8000) >> 16);
    }
};

// Copying a std::complex whole would make each load wait for two stores.
template <class Real>
void multiply_complex(std::byte* to, std::int64_t to_stride, const std::byte* from, std::int64_t from_stride,
                      std::size_t block, std::size_t count, element /*item*/) {
    const auto number_at = [](const std::byte* at) {
        return std::complex{load<Real>(at), load<Real>(at + sizeof(Real))};
    };
    for_each_item(to, to_stride, from, from_stride, block, count, 2 * sizeof(Real),
                  [&](std::byte* old, const std::byte* operand) {
                      const std::complex<Real> product = number_at(old) * number_at(operand);
                      if constexpr (std::is_same_v<Real, long double>) {
                          store_value(old, product.real());
                          store_value(old + sizeof(Real), product.imag());
                      } else {
                          using both [[gnu::vector_size(2 * sizeof(Real))]] = Real;
                          store_value(old, both{product.real(), product.imag()});
                      }
                  });
}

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

// Stores each operand for which wins(operand, old) is true.
[[gnu::always_inline]] inline void combine_pairs_by(std::byte* to, std::int64_t to_stride,
                                                    const std::byte* from, std::int64_t from_stride,
                                                    std::size_t block, std::size_t count, element item,
                                                    auto wins) {
    for_each_item(
        to, to_stride, from, from_stride, block, count,
        item.size(), [=](std::byte * old, const std::byte* operand) __attribute__((always_inline)) {
            if (!wins(operand, old)) return;
            copy_tiny(old, operand, size_of(item.value));
            copy_tiny(old + item.index_offset(), operand + item.index_offset(), size_of(item.index));
        });
}

template <reduction Op>
[[gnu::noinline]] void combine_pairs(std::byte* to, std::int64_t to_stride, const std::byte* from,
                                     std::int64_t from_stride, std::size_t block, std::size_t count,
                                     element item) {
    const auto wins = [values = comparison_for(item.value), indices = comparison_for(item.index),
                       index_at = item.index_offset()](const std::byte* operand, const std::byte* old) {
        if (Op == reduction::replace) return true;
        const std::partial_ordering order = values(operand, old);
        if (std::is_eq(order)) return std::is_lt(indices(operand + index_at, old + index_at));
        return Op == reduction::max_location ? std::is_gt(order) : std::is_lt(order);
    };
    combine_pairs_by(to, to_stride, from, from_stride, block, count, item, wins);
}

// C's pairs all have an int for the index.
template <reduction Op, class Value, scalar Kind>
[[gnu::flatten]] void combine_common_pairs(std::byte* to, std::int64_t to_stride, const std::byte* from,
                                           std::int64_t from_stride, std::size_t block, std::size_t count,
                                           element item) {
    if (item.index != scalar::int32) {
        return combine_pairs<Op>(to, to_stride, from, from_stride, block, count, item);
    }
    const auto wins = [](const std::byte* operand, const std::byte* old) {
        constexpr std::size_t index_at = element{Kind, scalar::int32}.index_offset();
        const auto higher = load<Value>(Op == reduction::max_location ? operand : old);
        const auto lower = load<Value>(Op == reduction::max_location ? old : operand);
        if (higher > lower) [[unlikely]] {
            return true;
        }
        const bool wins_tie =
            load<std::int32_t>(operand + index_at) < load<std::int32_t>(old + index_at) && higher >= lower;
        return __builtin_expect(wins_tie, 0) != 0;
    };
    combine_pairs_by(to, to_stride, from, from_stride, block, count, {Kind, scalar::int32}, wins);
}

template <class Value, scalar Kind>
void add_common_pairs(kernel_set& set) {
    set.at(reduction::max_location, Kind) = combine_common_pairs<reduction::max_location, Value, Kind>;
    set.at(reduction::min_location, Kind) = combine_common_pairs<reduction::min_location, Value, Kind>;
}

}  // namespace

void add_scalar_kernels(kernel_set& set) {
    kernel_filler<one_by_one> fill{set};
    fill.add_integers<__int128_t, __uint128_t>(scalar::int128, scalar::uint128);
    fill.add_reals<quad>(scalar::float128, scalar::complex_float128);
    fill.add_reals<long double>(scalar::extended, scalar::complex_extended);
    set.at(reduction::product, scalar::complex_float32) = multiply_complex<float>;
    set.at(reduction::product, scalar::complex_float64) = multiply_complex<double>;
    set.at(reduction::product, scalar::complex_extended) = multiply_complex<long double>;
    fill.add<plain_complex<quad>, reduction::product>(scalar::complex_float128);
    fill.add<brain_float, reduction::sum>(scalar::bfloat16);
#ifdef __FLT16_MAX__
    fill.add_reals<half>(scalar::float16, scalar::complex_float16);
    fill.add<plain_complex<half>, reduction::product>(scalar::complex_float16);
#endif

    set.replace_pairs = combine_pairs<reduction::replace>;
    for (std::size_t kind = 0; kind < scalar_count; ++kind) {
        if (comparison_for(static_cast<scalar>(kind)) == nullptr) continue;
        set.at(reduction::max_location, static_cast<scalar>(kind)) = combine_pairs<reduction::max_location>;
        set.at(reduction::min_location, static_cast<scalar>(kind)) = combine_pairs<reduction::min_location>;
    }
    add_common_pairs<std::int16_t, scalar::int16>(set);
    add_common_pairs<std::int32_t, scalar::int32>(set);
    add_common_pairs<std::int64_t, scalar::int64>(set);
    add_common_pairs<float, scalar::float32>(set);
    add_common_pairs<double, scalar::float64>(set);
    add_common_pairs<long double, scalar::extended>(set);
}

}  // namespace farside
