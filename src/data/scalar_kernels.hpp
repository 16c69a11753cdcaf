#pragma once

#include <limits>
#include <type_traits>

#include "data/kernels.hpp"

namespace farside {

// Adds the kernels for what vectors cannot hold: wide and half floats, 128-bit integers, complex products
// and pairs.
void add_scalar_kernels(kernel_set& set);

// Makes each unsigned integer 0 or 1. GCC would take a comparison of wide vectors apart.
template <class T>
[[gnu::always_inline]] inline void make_truth(T& value) {
    if constexpr (requires { value[0]; }) {
        value = (value | -value) >> (8 * sizeof value[0] - 1);
    } else {
        value = value != 0;
    }
}

// What each reduction computes, for scalars and for vectors of them.
template <reduction Op, class T>
[[gnu::always_inline]] inline void reduce(T& old, T& operand) {
    if constexpr (Op == reduction::logical_and || Op == reduction::logical_or ||
                  Op == reduction::logical_xor) {
        make_truth(old);
        make_truth(operand);
    }
    if constexpr (Op == reduction::sum) old += operand;
    if constexpr (Op == reduction::product) old *= operand;
    if constexpr (Op == reduction::max) old = operand > old ? operand : old;
    if constexpr (Op == reduction::min) old = operand < old ? operand : old;
    if constexpr (Op == reduction::bit_and || Op == reduction::logical_and) old &= operand;
    if constexpr (Op == reduction::bit_or || Op == reduction::logical_or) old |= operand;
    if constexpr (Op == reduction::bit_xor || Op == reduction::logical_xor) old ^= operand;
}

// An x87 number fills only ten of its bytes, and the rest of a variable is whatever was on the stack.
template <class T>
[[gnu::always_inline]] inline void store_value(std::byte* to, const T& value) {
    constexpr bool is_x87 = std::is_same_v<T, long double> && std::numeric_limits<long double>::digits == 64;
    std::memcpy(to, &value, is_x87 ? 10 : sizeof value);
}

// Reduces the T at `from` into the one at `to`. Neither need be aligned.
template <reduction Op, class T>
[[gnu::always_inline]] inline void reduce_at(std::byte* to, const std::byte* from) {
    T old;
    T operand;
    std::memcpy(&old, to, sizeof old);
    std::memcpy(&operand, from, sizeof operand);
    reduce<Op>(old, operand);
    store_value(to, old);
}

// Fills a kernel_set from a family, whose `Family::of<Op, T>` is the kernel for Op on T.
template <class Family>
struct kernel_filler {
    kernel_set& set;

    template <class T, reduction... Ops>
    void add(scalar kind) {
        ((set.at(Ops, kind) = Family::template of<Ops, T>), ...);
    }

    // Only order depends on the sign, and unsigned arithmetic may wrap.
    template <class Signed, class Unsigned>
    void add_integers(scalar signed_kind, scalar unsigned_kind) {
        using enum reduction;
        add<Signed, max, min>(signed_kind);
        add<Unsigned, max, min>(unsigned_kind);
        for (const scalar kind : {signed_kind, unsigned_kind}) {
            add<Unsigned, sum, product, bit_and, bit_or, bit_xor, logical_and, logical_or, logical_xor>(kind);
        }
    }

    template <class Real>
    void add_reals(scalar kind, scalar complex_kind) {
        using enum reduction;
        add<Real, sum, product, max, min>(kind);
        add<Real, sum>(complex_kind);
    }
};

}  // namespace farside
