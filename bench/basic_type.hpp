#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>

namespace bench {

// A predefined datatype, and a way to fill a buffer with small numbers of it.
struct basic {
    const char* name;
    MPI_Datatype type;
    std::size_t size;
    void (*fill)(std::byte* to, std::size_t count, std::uint64_t first, std::uint64_t modulus);
};

template <class T, class From = T>
basic basic_of(const char* name, MPI_Datatype type) {
    return {name, type, sizeof(T),
            [](std::byte* to, std::size_t count, std::uint64_t first, std::uint64_t modulus) {
                std::fill_n(to, count * sizeof(T), std::byte{});  // Pairs have padding.
                for (std::uint64_t index = 0, next = first % modulus; index < count;
                     ++index, next = next + 1 == modulus ? 0 : next + 1) {
                    new (to + index * sizeof(T)) T(static_cast<From>(next));
                }
            }};
}

}  // namespace bench
