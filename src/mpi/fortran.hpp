#pragma once

#include <mpi.h>

#include "mpi/handles.hpp"

namespace farside::mpi {

// mpi_f08 passes a null pointer when the program omits `ierror`.
inline void set_ierror(fortran_integer* ierror, int result) {
    if (ierror != nullptr) *ierror = result;
}

// An argument of a Fortran callback, which may have been compiled for integers of 32 or 64 bits.
class callback_integer {
public:
    explicit callback_integer(fortran_integer value) : wide_{value} {}
    fortran_integer get() const { return static_cast<fortran_integer>(wide_); }

private:
    static_assert(std::endian::native == std::endian::little);
    std::int64_t wide_;
};

// MPI_WIN_NULL unless the window is Farside's.
inline MPI_Win window_from_fortran(const fortran_integer* handle) {
    const std::uint64_t index = window_handle::index_of_integer(*handle);
    return index < window_handle::capacity ? window_handle::from_index(index) : MPI_WIN_NULL;
}

}  // namespace farside::mpi
