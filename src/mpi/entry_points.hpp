#pragma once

#include <string_view>
#include <unordered_map>

namespace farside::mpi {

// Farside's version of each call, by its name without the profiling prefix.
class entry_points {
public:
    template <class Function>
    void add(std::string_view name, Function* function) {
        functions_.emplace(name, reinterpret_cast<void*>(function));
    }
    void* find(std::string_view name) const {
        const auto found = functions_.find(name);
        return found == functions_.end() ? nullptr : found->second;
    }

private:
    std::unordered_map<std::string_view, void*> functions_;
};

void add_attribute_calls(entry_points& calls);
void add_blocking_calls(entry_points& calls);
void add_datatype_calls(entry_points& calls);
void add_epoch_calls(entry_points& calls);
void add_error_calls(entry_points& calls);
void add_lifetime_calls(entry_points& calls);
void add_memory_calls(entry_points& calls);
void add_notified_calls(entry_points& calls);
void add_property_calls(entry_points& calls);
void add_request_calls(entry_points& calls);
void add_spawn_calls(entry_points& calls);
void add_tool_calls(entry_points& calls);
void add_transfer_calls(entry_points& calls);
void add_world_calls(entry_points& calls);

}  // namespace farside::mpi
