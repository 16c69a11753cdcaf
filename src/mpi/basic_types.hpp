// MPI's predefined datatypes and operations.
#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <type_traits>

#include "data/element.hpp"

namespace farside::mpi {

// What an accumulate may do with the elements of a datatype.
struct arithmetic {
    static constexpr std::uint16_t compare_swap_bit = 1 << 15;

    element item{};
    std::uint16_t allowed = 0;

    bool allows(reduction op) const { return (allowed >> static_cast<unsigned>(op) & 1) != 0; }
    bool allows_compare_swap() const { return (allowed & compare_swap_bit) != 0; }

    // For data of no one type, which can only be read and replaced.
    static arithmetic opaque();
    static arithmetic of_pair(scalar value, scalar index);
};

// For a datatype whose combiner is NAMED, and the three F90 combiners.
arithmetic arithmetic_of_named(MPI_Datatype type, std::size_t size);
arithmetic arithmetic_of_f90(int combiner, int precision, int range, std::size_t size);

// The predefined types that are one scalar, found with one comparison. Filled before the first window.
struct alignas(16) scalar_type {
    MPI_Datatype handle;
    arithmetic math;
    std::uint8_t size;
    word_kind word;  // `other` unless it can be summed.
};
inline constinit std::array<scalar_type, std::is_pointer_v<MPI_Datatype> ? 512 : 256> scalar_types{};
void fill_scalar_types();

[[gnu::always_inline]] inline std::size_t slot_of(MPI_Datatype type) {
#ifdef OPEN_MPI
    return address_of(type) / 512 % scalar_types.size();  // Each is padded to 512 bytes.
#elif defined(MPI_ABI_VERSION)
    return address_of(type) % scalar_types.size();
#else
    return static_cast<unsigned>(type) % scalar_types.size();
#endif
}

// Null for other types, and for the few that lose their slot to another.
[[gnu::always_inline]] inline const scalar_type* find_scalar_type(MPI_Datatype type) {
    const scalar_type& candidate = scalar_types[slot_of(type)];
    return candidate.handle == type ? &candidate : nullptr;
}

// The same for a pair with no hole. Its size leaves out any padding at its end, so it is good for only one.
const scalar_type* find_pair_type(MPI_Datatype type);

// Stands for an operation that is not predefined. No type allows it.
inline constexpr reduction unknown_reduction{reduction_count};
reduction reduction_of(MPI_Op op);
const char* name_of(reduction op);

[[gnu::always_inline]] inline reduction common_reduction_of(MPI_Op op) {
    if (op == MPI_SUM) return reduction::sum;
    if (op == MPI_NO_OP) return reduction::no_op;
    return op == MPI_REPLACE ? reduction::replace : unknown_reduction;
}

}  // namespace farside::mpi
