// Tells the user what a rank is stuck on.
#pragma once

#include <cstdint>

#include "agent/progress.hpp"

namespace farside::mpi {

// The latest call that may wait. Those that never do are not noted, and so pay nothing.
struct latest_call {
    static constexpr std::uint32_t no_window = ~std::uint32_t{0};

    relaxed<const char*> name;
    relaxed<std::uint32_t> window_index;

    static latest_call& of_caller();
};

// A thread's own variable takes a call to find, in a library that is loaded late.
inline constinit latest_call latest_call_of_process;
[[gnu::noinline]] latest_call& latest_call_of_thread() noexcept;

[[gnu::always_inline]] inline latest_call& latest_call::of_caller() {
    if (callers_are_concurrent.get()) [[unlikely]] {
        return latest_call_of_thread();
    }
    return latest_call_of_process;
}

[[gnu::always_inline]] inline void note_call(const char* name,
                                             std::uint64_t window_index = latest_call::no_window) {
    latest_call& latest = latest_call::of_caller();
    latest.name.set(name);
    latest.window_index.set(static_cast<std::uint32_t>(window_index));
}

// Says each line once.
void report_long_wait(const hold_up& cause);

}  // namespace farside::mpi
