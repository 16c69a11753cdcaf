#include "mpi/long_waits.hpp"

#include <set>

#include "mpi/served_window.hpp"
#include "window/lock_waits.hpp"

namespace farside::mpi {
namespace {

std::string fill_in(const hold_up& cause, const std::string& peer) {
    return vtext(cause.words, fmt::make_format_args(peer));
}

std::string holders_at(region_set& regions, int rank) try {
    return describe_holders(regions, rank);
} catch (const error& failure) {
    return text("its holder is unknown: {}", failure.what());
}

std::string describe(served_window& where, const hold_up& cause) {
    region_set& regions = where.core->regions();
    const int rank = cause.process != 0 ? regions.members().rank_of(cause.process) : cause.rank;
    const std::string awaited =
        fill_in(cause, rank >= 0 ? text("rank {}", rank) : "a process of another window");
    return cause.lock_label ? text("{}; {}", awaited, holders_at(regions, rank)) : awaited;
}

}  // namespace

latest_call& latest_call_of_thread() noexcept {
    static thread_local constinit latest_call own;
    return own;
}

void report_long_wait(const hold_up& cause) {
    if (cause.words == nullptr) return;
    const latest_call& latest = latest_call::of_caller();
    const char* call = latest.name.get() != nullptr ? latest.name.get() : "A call";
    served_window* where = latest.name.get() != nullptr
                               ? served_windows.find(cause.lock_label.value_or(latest.window_index.get()))
                               : nullptr;
    const double seconds = std::chrono::duration<double>{*settings::get().patience}.count();
    const std::string line =
        where != nullptr && where->core
            ? text("{} has waited {} s for {}.", subject_for(*where, call, naming::always), seconds,
                   describe(*where, cause))
            : text("{} by {} has waited {} s for {}.", call, runtime::get().name(), seconds,
                   fill_in(cause, cause.rank >= 0 ? text("rank {}", cause.rank) : "another process"));

    struct lines {
        std::mutex lock;
        std::set<std::string> said;
    };
    auto& [lock, said] = immortal<lines>();
    const std::lock_guard guard{lock};
    if (said.insert(line).second) announce(line);
}

}  // namespace farside::mpi
