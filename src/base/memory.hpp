#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace farside {

inline constexpr std::size_t word_bytes = sizeof(std::uint64_t);
inline constexpr std::size_t cache_line = 64;
inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

// Addresses are computed as integers: MPI adds absolute displacements to a null base.
inline std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
inline std::byte* pointer_to(std::uint64_t address) { return reinterpret_cast<std::byte*>(address); }

constexpr std::uint64_t round_down(std::uint64_t value, std::uint64_t step) { return value - value % step; }
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t step) {
    return round_down(value + step - 1, step);
}

// Whether [offset, offset + bytes) lies in [0, size), for any three values.
constexpr bool fits(std::uint64_t offset, std::uint64_t bytes, std::uint64_t size) {
    return offset <= size && bytes <= size - offset;
}

template <class T>
[[gnu::always_inline]] inline T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T>
[[gnu::always_inline]] inline void store(void* to, const T& value) {
    std::memcpy(to, &value, sizeof value);
}

// Asks for all the lines at once, where the CPU would find out one by one that it needs them.
inline void prefetch(const std::byte* from, std::size_t bytes) {
    for (std::size_t at = 0; at < bytes; at += cache_line) __builtin_prefetch(from + at);
}

inline void prefetch_for_writing(std::byte* from, std::size_t bytes) {
    for (std::size_t at = 0; at < bytes; at += cache_line) {
#ifdef __x86_64__
        asm volatile("prefetchw %0" : : "m"(from[at]));  // The builtin needs a flag that raises the baseline.
#else
        __builtin_prefetch(from + at, 1);
#endif
    }
}

// The one T of this process. It is never destroyed, because programs call MPI from exit handlers.
template <class T>
[[gnu::always_inline]] inline T& immortal() {
    static T* const instance = new T;
    return *instance;
}

}  // namespace farside
