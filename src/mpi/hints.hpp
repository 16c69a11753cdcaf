#pragma once

#include <mpi.h>

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace farside::mpi {

std::optional<std::string> info_value(MPI_Info info, const char* key);

// Nothing if the key is absent. They are no mere hints, so these throw if the value is malformed.
std::optional<bool> asks_for_strong_ordering(MPI_Info info);
std::optional<bool> asks_for_adapter_atomics(MPI_Info info);

// The standard info keys of a window. As MPI asks, an unknown key or a malformed value is ignored.
class hints {
public:
    enum class occasion { creation, later };

    void read(MPI_Info info, occasion when);
    MPI_Info to_info(std::string_view transports, bool is_strong, bool wants_adapter) const;

    bool allows_noncontiguous() const;
    std::size_t alignment() const;  // For memory that Farside allocates.

private:
    std::map<std::string_view, std::string> given_;
};

}  // namespace farside::mpi
