#include "mpi/datatypes.hpp"

#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/locks.hpp"
#include "engine/runtime.hpp"
#include "mpi/entry_points.hpp"
#include "mpi/host.hpp"

namespace farside::mpi {
namespace {

struct cached_type {
    flat_type skipping_holes;
    std::optional<flat_type> with_holes;
};

struct type_cache {
    caller_lock lock;
    std::unordered_map<MPI_Datatype, cached_type> types;
};

// MPI has no query for this, but packing checks it.
void check_committed(MPI_Datatype type) {
    char nothing = 0;
    int position = 0;
    if (type == MPI_DATATYPE_NULL || type == MPI_Datatype{} ||
        PMPI_Pack(&nothing, 0, type, &nothing, 0, &position, private_communicator()) != MPI_SUCCESS) {
        fail(errc::type, "a datatype is null, freed or not committed. Call MPI_Type_commit before using it.");
    }
}

// The host may give the handle to a new type, so the old one is forgotten first.
int free_type(MPI_Datatype* type) {
    if (type != nullptr && runtime::started()) {
        auto& cache = immortal<type_cache>();
        const std::lock_guard guard{cache.lock};
        cache.types.erase(*type);
    }
    return call_host<"MPI_Type_free">(type);
}

}  // namespace

void prepare_datatypes() {
    static std::once_flag once;
    std::call_once(once, [] {
        private_communicator();
        fill_scalar_types();
    });
}

const flat_type& flattened(MPI_Datatype type, holes choice) {
    auto& cache = immortal<type_cache>();
    std::unique_lock guard{cache.lock};
    auto found = cache.types.find(type);
    if (found == cache.types.end()) {
        guard.unlock();  // Flattening frees handles, which may run the program's callbacks.
        check_committed(type);
        cached_type made{flatten(type, holes::skip), std::nullopt};
        if (made.skipping_holes.math.item.has_hole()) made.with_holes = flatten(type, holes::include);
        guard.lock();
        found = cache.types.try_emplace(type, std::move(made)).first;
    }
    const auto& [skipping_holes, with_holes] = found->second;
    return choice == holes::include && with_holes ? *with_holes : skipping_holes;
}

void add_datatype_calls(entry_points& calls) { calls.add("MPI_Type_free", free_type); }

}  // namespace farside::mpi
