// The arguments of each transfer call, up to the window, as an operation.
#pragma once

#include "mpi/operation.hpp"

namespace farside::mpi {

template <class Count>
[[gnu::always_inline]] inline operation put(const void* origin, Count origin_count, MPI_Datatype origin_type,
                                            int rank, MPI_Aint displacement, Count count, MPI_Datatype type) {
    return {opcode::put,
            reduction::replace,
            rank,
            displacement,
            count,
            type,
            {origin, origin_count, origin_type}};
}

template <class Count>
[[gnu::always_inline]] inline operation get(void* origin, Count origin_count, MPI_Datatype origin_type,
                                            int rank, MPI_Aint displacement, Count count, MPI_Datatype type) {
    return {opcode::get, reduction::no_op,
            rank,        displacement,
            count,       type,
            {},          {origin, origin_count, origin_type}};
}

template <class Count>
[[gnu::always_inline]] inline operation accumulate(const void* origin, Count origin_count,
                                                   MPI_Datatype origin_type, int rank, MPI_Aint displacement,
                                                   Count count, MPI_Datatype type, MPI_Op op) {
    return {opcode::accumulate,
            common_reduction_of(op),
            rank,
            displacement,
            count,
            type,
            {origin, origin_count, origin_type},
            {},
            op};
}

template <class Count>
[[gnu::always_inline]] inline operation get_accumulate(const void* origin, Count origin_count,
                                                       MPI_Datatype origin_type, void* result,
                                                       Count result_count, MPI_Datatype result_type, int rank,
                                                       MPI_Aint displacement, Count count, MPI_Datatype type,
                                                       MPI_Op op) {
    return {opcode::fetch_accumulate,
            common_reduction_of(op),
            rank,
            displacement,
            count,
            type,
            {origin, origin_count, origin_type},
            {result, result_count, result_type},
            op};
}

[[gnu::always_inline]] inline operation fetch_and_op(const void* origin, void* result, MPI_Datatype type,
                                                     int rank, MPI_Aint displacement, MPI_Op op) {
    return {opcode::fetch_accumulate, common_reduction_of(op), rank, displacement, 1,   type,
            {origin, 1, type},        {result, 1, type},       op,   nullptr,      true};
}

[[gnu::always_inline]] inline operation compare_and_swap(const void* origin, const void* compare,
                                                         void* result, MPI_Datatype type, int rank,
                                                         MPI_Aint displacement) {
    return {opcode::compare_swap, reduction::replace, rank, displacement, 1,   type,
            {origin, 1, type},    {result, 1, type},  {},   compare,      true};
}

}  // namespace farside::mpi
