// Farside's own window and request handles. Each holds an index, in a form that no handle of the host has.
#pragma once

#include <mpi.h>

#include <bit>
#include <cstdint>
#include <type_traits>

namespace farside::mpi {

template <class Handle, std::uint32_t FirstInteger>
struct handle_codec {
    static constexpr std::uint64_t capacity = 1 << 24;

    // At least `capacity` for a handle of the host.
    static std::uint64_t index_of(Handle handle) {
        if constexpr (std::is_pointer_v<Handle>) {
            return std::rotr(reinterpret_cast<std::uintptr_t>(handle) - 1, 1);  // The host's are aligned.
        } else {
            return index_of_integer(handle);
        }
    }
    static Handle from_index(std::uint64_t index) {
        if constexpr (std::is_pointer_v<Handle>) {
            return reinterpret_cast<Handle>(2 * index + 1);
        } else {
            return static_cast<Handle>(FirstInteger + index);
        }
    }
    static bool is_ours(Handle handle) { return index_of(handle) < capacity; }

    static std::uint64_t index_of_integer(MPI_Fint integer) {
        return static_cast<std::uint32_t>(integer) - FirstInteger;
    }
    static MPI_Fint to_integer(Handle handle) {
        return static_cast<MPI_Fint>(FirstInteger + index_of(handle));
    }
};

// To MPICH these integers are invalid handles of the right kind. Open MPI counts up from zero.
using window_handle = handle_codec<MPI_Win, 0x21000000>;
using request_handle = handle_codec<MPI_Request, 0x2d000000>;

}  // namespace farside::mpi
