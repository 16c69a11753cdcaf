// Reaching the host MPI. Calls that Farside does not define are made directly, by their PMPI names.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstddef>

namespace farside::mpi {

// The name of a call as a template argument, such as "MPI_Put".
template <std::size_t Size>
struct call_name {
    constexpr call_name(const char (&name)[Size]) { std::copy_n(name, Size, text.begin()); }  // NOLINT
    std::array<char, Size> text{};
};

// Null if the host has no such symbol.
void* find_in_host(const char* symbol);
// The host's own version of a call. Ends the job if it has none.
void* host_function(const char* call);

template <call_name Name, class Result = int, class... Args>
[[gnu::noinline]] Result call_host(Args... arguments) {
    static const auto function = reinterpret_cast<Result (*)(Args...)>(host_function(Name.text.data()));
    return function(arguments...);
}

// Throws unless a call that Farside made for its own purposes has succeeded.
void check_host(int result, const char* call);

// A communicator of this process alone, on which errors are returned.
MPI_Comm private_communicator();

}  // namespace farside::mpi
