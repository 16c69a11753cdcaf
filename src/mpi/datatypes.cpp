#include "mpi/datatypes.hpp"

#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/locks.hpp"
#include "engine/runtime.hpp"
#include "mpi/entry_points.hpp"
#include "mpi/host.hpp"
#include "mpi/world.hpp"

namespace farside::mpi {
namespace {

struct cached_type {
    flat_type skipping_holes;
    std::optional<flat_type> with_holes;
};

struct type_cache {
    caller_lock lock;
    std::unordered_map<MPI_Datatype, std::shared_ptr<const cached_type>> types;
    const decltype(types)::value_type* last_used = nullptr;
};

constinit relaxed<MPI_Datatype> last_committed;

int commit_type(MPI_Datatype* type) {
    const int result = call_host<"MPI_Type_commit">(type);
    if (result == MPI_SUCCESS) last_committed.set(*type);
    return result;
}

// MPI has no query for this, but packing checks it.
void check_committed(MPI_Datatype type) {
    if (type == last_committed.get() && type != MPI_Datatype{}) return;
    char nothing = 0;
    int position = 0;
    if (type == MPI_DATATYPE_NULL || type == MPI_Datatype{} ||
        PMPI_Pack(&nothing, 0, type, &nothing, 0, &position, private_communicator()) != MPI_SUCCESS) {
        fail(errc::type, "a datatype is null, freed or not committed. Call MPI_Type_commit before using it.");
    }
}

[[gnu::noinline]] cached_type examine(MPI_Datatype type) {
    check_committed(type);
    cached_type made{flatten(type, holes::skip), std::nullopt};
    if (made.skipping_holes.math.item.has_hole()) made.with_holes = flatten(type, holes::include);
    return made;
}

// The host may give the handle to a new type, so the old one is forgotten first.
int free_type(MPI_Datatype* type) {
    last_committed.set({});
    if (type != nullptr && runtime::started()) {
        auto& cache = immortal<type_cache>();
        const std::lock_guard guard{cache.lock};
        cache.last_used = nullptr;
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

void forget_datatypes() {
    last_committed.set({});
    auto& cache = immortal<type_cache>();
    const std::lock_guard guard{cache.lock};
    cache.last_used = nullptr;
    cache.types.clear();
}

const flat_type& flattened(MPI_Datatype type, holes choice, type_lease& lease) {
    auto& cache = immortal<type_cache>();
    std::unique_lock guard{cache.lock};
    if (cache.last_used == nullptr || cache.last_used->first != type) {
        const auto found = cache.types.find(type);
        cache.last_used = found == cache.types.end() ? nullptr : &*found;
    }
    if (cache.last_used == nullptr) [[unlikely]] {
        guard.unlock();  // Flattening frees handles, which may run the program's callbacks.
        auto made = std::make_shared<const cached_type>(examine(type));
        guard.lock();
        cache.last_used = &*cache.types.try_emplace(type, std::move(made)).first;
    }
    if (callers_are_concurrent.get()) lease = cache.last_used->second;
    const auto& [skipping_holes, with_holes] = *cache.last_used->second;
    return choice == holes::include && with_holes ? *with_holes : skipping_holes;
}

void add_datatype_calls(entry_points& calls) {
    calls.add("MPI_Type_commit", commit_type);
    calls.add("MPI_Type_free", free_type);
}

}  // namespace farside::mpi
