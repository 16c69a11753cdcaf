// Reaching the host MPI. Calls that Farside does not define are made directly, by their PMPI names.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <type_traits>

namespace farside::mpi {

// The name of a call as a template argument, such as "MPI_Put".
template <std::size_t Size>
struct call_name {
    constexpr call_name(const char (&name)[Size]) { std::copy_n(name, Size, text.begin()); }  // NOLINT
    std::array<char, Size> text{};
};

// Null if the host has no such symbol.
void* find_in_host(const char* symbol);
// The host's own version of a call, or an older one that does the same. Ends the job if it has neither.
void* host_function(const char* call);
void check_host_takes(const char* call, MPI_Count count);

template <call_name Name, class Result = int, class... Args>
[[gnu::noinline]] Result call_host(Args... arguments) {
    static const auto function = reinterpret_cast<Result (*)(Args...)>(host_function(Name.text.data()));
    [[maybe_unused]] const auto check = []<class Argument>([[maybe_unused]] Argument value) {
        if constexpr (std::is_same_v<Argument, MPI_Count> && !std::is_same_v<MPI_Count, MPI_Aint>) {
            check_host_takes(Name.text.data(), value);
        }
    };
    (check(arguments), ...);
    return function(arguments...);
}

// Throws unless a call that Farside made for its own purposes has succeeded.
void check_host(int result, const char* call);

}  // namespace farside::mpi
