#pragma once

#include "mpi/handles.hpp"
#include "mpi/host.hpp"

namespace farside::mpi {

// The c2f, f2c, toint and fromint calls of windows and requests.

template <call_name Name, class Codec, class Handle>
fortran_integer handle_to_integer(Handle handle) {
    return Codec::is_ours(handle) ? Codec::to_integer(handle) : call_host<Name, fortran_integer>(handle);
}

template <call_name Name, class Codec, class Handle>
Handle handle_from_integer(fortran_integer integer) {
    const std::uint64_t index = Codec::index_of_integer(integer);
    return index < Codec::capacity ? Codec::from_index(index) : call_host<Name, Handle>(integer);
}

}  // namespace farside::mpi
