#include "mpi/host.hpp"

#include <string_view>
#include <utility>

#include "base/error.hpp"

namespace farside::mpi {

namespace {

void* find_own_version(std::string_view call) {
    const bool is_fortran = call.starts_with('m');
    return find_in_host(text("{}{}", is_fortran ? 'p' : 'P', call).c_str());
}

// A program that finds a newer call defined may use it, so the older one that takes the same words stands in.
void* find_older_twin(std::string_view call) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 3> endings{
        {{"_toint", "_c2f"}, {"_fromint", "_f2c"}, {"_c", ""}}};
    for (const auto& [newer, older] : endings) {
        if (!call.ends_with(newer)) continue;
        void* twin = find_own_version(text("{}{}", call.substr(0, call.size() - newer.size()), older));
        // To MPICH these conversions are casts, with no function behind them.
        if (twin == nullptr && !older.empty()) {
            return reinterpret_cast<void*>(+[](int handle) { return handle; });
        }
        return twin;
    }
    return nullptr;
}

}  // namespace

void* host_function(const char* call) {
    void* function = find_own_version(call);
    if (function == nullptr) function = find_older_twin(call);
    if (function == nullptr) {
        die(text("the program called {} for the host MPI, which does not have it.", call));
    }
    return function;
}

void check_host_takes(const char* call, MPI_Count count) {
    if (count != static_cast<int>(count) && find_own_version(call) == nullptr) {
        die(text("{} has a count of {}, and the host MPI, which serves this window, takes only an int.", call,
                 count));
    }
}

void check_host(int result, const char* call) {
    if (result != MPI_SUCCESS) fail(errc::system, "the host's {} failed with code {}.", call, result);
}

}  // namespace farside::mpi
