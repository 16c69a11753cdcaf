#include "mpi/entry_points.hpp"

#include <atomic>

#include "base/memory.hpp"
#include "mpi/host.hpp"
#include "mpi/preload/bridge.hpp"

namespace farside::mpi {
namespace {

constinit std::atomic<host_finder> finder{nullptr};

struct all_entry_points : entry_points {
    all_entry_points() {
        for (const auto add_calls :
             {add_attribute_calls, add_blocking_calls, add_datatype_calls, add_epoch_calls, add_error_calls,
              add_lifetime_calls, add_memory_calls, add_notified_calls, add_property_calls, add_request_calls,
              add_spawn_calls, add_tool_calls, add_transfer_calls, add_world_calls}) {
            add_calls(*this);
        }
    }
};

}  // namespace

void* find_in_host(const char* symbol) { return finder.load()(symbol); }

extern "C" [[gnu::visibility("default")]] void* farside_entry_point(const char* name,
                                                                    host_finder find_in_host) {
    finder.store(find_in_host);
    return immortal<all_entry_points>().find(name + 1);
}

}  // namespace farside::mpi
