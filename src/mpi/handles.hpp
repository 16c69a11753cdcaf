// Farside's own window and request handles. Each holds an index, in a form that no handle of the host has.
#pragma once

#include <mpi.h>

#include <bit>
#include <cstdint>

namespace farside::mpi {

using fortran_integer = int;  // The standard ABI has no MPI_Fint.

template <class Handle, std::uint32_t FirstInteger>
struct handle_codec {
    static constexpr std::uint64_t capacity = 1 << 24;

#if defined(OPEN_MPI)
    // The host's are aligned. The index of one is at least `capacity`.
    static std::uint64_t index_of(Handle handle) {
        return std::rotr(reinterpret_cast<std::uintptr_t>(handle) - 1, 1);
    }
    static Handle from_index(std::uint64_t index) { return reinterpret_cast<Handle>(2 * index + 1); }
#elif defined(MPI_ABI_VERSION)
    // The host's may be addresses or integers of either sign, and these are neither.
    static constexpr std::uintptr_t first = std::uintptr_t{FirstInteger} << 32;
    static std::uint64_t index_of(Handle handle) { return reinterpret_cast<std::uintptr_t>(handle) - first; }
    static Handle from_index(std::uint64_t index) { return reinterpret_cast<Handle>(first + index); }
#else
    static std::uint64_t index_of(Handle handle) { return index_of_integer(handle); }
    static Handle from_index(std::uint64_t index) { return static_cast<Handle>(FirstInteger + index); }
#endif
    static bool is_ours(Handle handle) { return index_of(handle) < capacity; }

    static std::uint64_t index_of_integer(fortran_integer integer) {
        return static_cast<std::uint32_t>(integer) - FirstInteger;
    }
    static fortran_integer to_integer(Handle handle) {
        return static_cast<fortran_integer>(FirstInteger + index_of(handle));
    }
};

// To MPICH these integers are invalid handles of the right kind. Open MPI counts up from zero.
using window_handle = handle_codec<MPI_Win, 0x21000000>;
using request_handle = handle_codec<MPI_Request, 0x2d000000>;

}  // namespace farside::mpi
