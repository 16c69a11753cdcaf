#pragma once

#include <mpi.h>

#include "engine/target.hpp"
#include "mpi/served_window.hpp"

namespace farside::mpi {

// All operations that finish within their call share one handle.
inline MPI_Request finished_request() { return request_handle::from_index(0); }

[[gnu::noinline]] MPI_Request new_request(const pending& operation, bool fetches, std::uint32_t window_index);

inline MPI_Request request_for(const pending& operation, bool fetches, MPI_Win win) {
    if (operation.via == nullptr) return finished_request();
    return new_request(operation, fetches, static_cast<std::uint32_t>(window_handle::index_of(win)));
}

// Null unless the request is one of Farside's that did not finish within its call.
served_window* window_of(MPI_Request request);

// An operation has failed, which is an error of its window.
struct operation_error : error {
    operation_error(const error& cause, std::uint32_t index) : error{cause}, window_index{index} {}
    std::uint32_t window_index;
};

// These take a handle of Farside's, and throw if it has already been released or has failed.
bool is_complete(MPI_Request request);
void await(MPI_Request request, const char* call);
void release(MPI_Request request);

}  // namespace farside::mpi
