#pragma once

#include <array>
#include <cstring>
#include <farside/types.hpp>

namespace farside {
namespace detail {

enum class verb : std::uint8_t { put, get, accumulate, fetch, compare_swap };
enum class number_kind : std::uint8_t { unsigned_integer, signed_integer, real };

// One call of `operations`, without its types.
struct operation {
    verb kind = verb::put;
    atomic_op op = atomic_op::replace;
    number_kind type = number_kind::unsigned_integer;
    std::uint8_t type_bytes = 1;
    bool is_one_number = false;
    byte_offset at{};
    const_bytes source{};
    mutable_bytes result{};
    const strided* rows = nullptr;
    std::array<std::byte, 16> operands{};  // Instead of a source, for one number.

    template <number T>
    static operation on(verb kind, atomic_op op, byte_offset at, const_bytes source, mutable_bytes result,
                        const strided* rows = nullptr) {
        using enum number_kind;
        return {kind,
                op,
                std::floating_point<T> ? real : std::is_signed_v<T> ? signed_integer : unsigned_integer,
                sizeof(T),
                false,
                at,
                source,
                result,
                rows};
    }
    template <number T>
    static operation on_one(verb kind, atomic_op op, byte_offset at, std::array<T, 2> values,
                            mutable_bytes result) {
        operation made = on<T>(kind, op, at, {}, result);
        made.is_one_number = true;
        std::memcpy(made.operands.data(), values.data(), sizeof values);
        return made;
    }
};

template <class Range>
concept numbers =
    flat_range<Range> && std::ranges::borrowed_range<Range> && number<std::ranges::range_value_t<Range>>;

}  // namespace detail

// What can be done to a region. A remote_region starts each at once, and returns a request. A chain records
// it, and returns itself. A buffer belongs to the operation until its local completion; numbers that are
// passed by value are copied. A call that throws has done nothing.
template <class Self, class Result>
class operations {
public:
    Result put(byte_offset at, const_bytes data) { return self().submit({.at = at, .source = data}); }
    Result put(byte_offset at, const_bytes data, const strided& rows) {
        return self().submit({.at = at, .source = data, .rows = &rows});
    }
    Result get(byte_offset at, mutable_bytes into) {
        return self().submit({.kind = detail::verb::get, .at = at, .result = into});
    }
    Result get(byte_offset at, mutable_bytes into, const strided& rows) {
        return self().submit({.kind = detail::verb::get, .at = at, .result = into, .rows = &rows});
    }

    // Each number is updated atomically, with respect to all atomics of its type on that region. One thread's
    // atomics through one handle take effect in order. The type of a single number is named, as in
    // accumulate<long>(at, sum, 1), since that of a literal would decide how many bytes change.
    template <number T>
    Result accumulate(byte_offset at, atomic_op op, std::type_identity_t<T> operand) {
        return self().submit(detail::operation::on_one<T>(detail::verb::accumulate, op, at, {operand}, {}));
    }
    template <detail::numbers Range>
    Result accumulate(byte_offset at, atomic_op op, Range&& operands) {
        return self().submit(detail::operation::on<std::ranges::range_value_t<Range>>(
            detail::verb::accumulate, op, at, operands, {}));
    }
    template <detail::numbers Range>
    Result accumulate(byte_offset at, atomic_op op, Range&& operands, const strided& rows) {
        return self().submit(detail::operation::on<std::ranges::range_value_t<Range>>(
            detail::verb::accumulate, op, at, operands, {}, &rows));
    }

    // These also fetch what was there before. atomic_op::read ignores its operands.
    template <number T>
    Result fetch(byte_offset at, atomic_op op, std::type_identity_t<T> operand, T& before) {
        return self().submit(detail::operation::on_one<T>(detail::verb::fetch, op, at, {operand}, before));
    }
    template <detail::numbers Operands, detail::numbers Range, class T = std::ranges::range_value_t<Range>>
    requires std::same_as<std::ranges::range_value_t<Operands>, T> Result fetch(byte_offset at, atomic_op op,
                                                                                Operands&& operands,
                                                                                Range&& before) {
        return self().submit(detail::operation::on<T>(detail::verb::fetch, op, at, operands, before));
    }
    template <detail::numbers Range>
    Result read(byte_offset at, Range&& into) {
        return self().submit(detail::operation::on<std::ranges::range_value_t<Range>>(
            detail::verb::fetch, atomic_op::read, at, {}, into));
    }
    template <number T>
    requires std::integral<T> Result compare_swap(byte_offset at, std::type_identity_t<T> expected,
                                                  std::type_identity_t<T> desired, T& before) {
        return self().submit(detail::operation::on_one<T>(detail::verb::compare_swap, atomic_op::replace, at,
                                                          {desired, expected}, before));
    }

private:
    Self& self() { return static_cast<Self&>(*this); }
};

}  // namespace farside
