// The values that calls take.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <type_traits>

namespace farside {

enum class rank : std::int32_t {};
enum class byte_offset : std::uint64_t {};  // From the start of a region.
enum class counter : std::uint32_t {};      // The index of one of a region's counters of notifications.
enum class immediate : std::uint32_t {};

constexpr int to_int(rank member) { return static_cast<int>(member); }

// When a wait gives up: a point in time, or a duration from now. By default it is never.
class deadline {
public:
    using clock = std::chrono::steady_clock;

    constexpr deadline() = default;
    // NOLINTBEGIN(google-explicit-constructor)
    constexpr deadline(clock::time_point at) : at_{at} {}
    template <class Count, class Period>
    deadline(std::chrono::duration<Count, Period> from_now) {
        constexpr std::chrono::duration<double> century = std::chrono::years{100};
        const std::chrono::duration<double> span = from_now;
        if (span < century) {
            at_ = span.count() > 0 ? clock::now() + std::chrono::ceil<clock::duration>(span)
                                   : clock::time_point{};
        }
    }
    // NOLINTEND(google-explicit-constructor)

    constexpr clock::time_point time() const { return at_; }
    bool has_passed() const { return at_ != clock::time_point::max() && clock::now() >= at_; }

private:
    clock::time_point at_ = clock::time_point::max();
};

namespace detail {

template <class T>
concept flat_range = std::ranges::contiguous_range<T> && std::ranges::sized_range<T>;
template <class T>
concept plain_value = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::ranges::range<T>;

}  // namespace detail

// The bytes of a contiguous range, or of one object, of a trivially copyable type. It does not own them, and
// so takes no temporary.
template <class Byte>
class basic_bytes : public std::span<Byte> {
    using untyped = std::conditional_t<std::is_const_v<Byte>, const void, void>;

public:
    constexpr basic_bytes() = default;
    // NOLINTBEGIN(google-explicit-constructor, bugprone-forwarding-reference-overload)
    template <detail::flat_range Range>
    requires std::ranges::borrowed_range<Range> &&
        std::is_trivially_copyable_v<std::ranges::range_value_t<Range>> &&
        std::convertible_to<decltype(std::ranges::data(std::declval<Range&>())), untyped*>
        basic_bytes(Range&& items)
        : basic_bytes{std::ranges::data(items),
                      std::ranges::size(items) * sizeof(std::ranges::range_value_t<Range>)} {}
    template <class T>
    requires std::is_lvalue_reference_v<T> && detail::plain_value<std::remove_cvref_t<T>> &&
        std::convertible_to < std::remove_reference_t<T>
    *, untyped* > basic_bytes(T&& object) : basic_bytes{&object, sizeof object} {}
    // NOLINTEND(google-explicit-constructor, bugprone-forwarding-reference-overload)
    basic_bytes(untyped* first, std::size_t count) : std::span<Byte>{static_cast<Byte*>(first), count} {}
};

using const_bytes = basic_bytes<const std::byte>;
using mutable_bytes = basic_bytes<std::byte>;

// Rows with gaps between them. Each stride is from the start of one row to that of the next, in bytes.
struct strided {
    std::size_t rows = 0;
    std::size_t row_bytes = 0;
    std::size_t local_stride = row_bytes;
    std::size_t remote_stride = row_bytes;
};

enum class atomic_op : std::uint8_t { read, replace, sum, product, max, min, bit_and, bit_or, bit_xor };

// What atomics work on.
template <class T>
concept number = (std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= 8) || std::same_as<T, float> ||
                 std::same_as<T, double>;

}  // namespace farside

template <class Byte>
inline constexpr bool std::ranges::enable_borrowed_range<farside::basic_bytes<Byte>> = true;
