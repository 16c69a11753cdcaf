#include "engine/runtime.hpp"

#include <sys/utsname.h>

#include <functional>
#include <string_view>

#include "engine/bulk.hpp"

namespace farside {
namespace {

template <class T>
T& allocate_for_good() {
    return *reinterpret_cast<T*>(shm::arena::instance().allocate(sizeof(T)).release());
}

std::uint64_t host_name_hash() {
    utsname names{};
    uname(&names);
    return std::hash<std::string_view>{}(names.nodename);
}

}  // namespace

runtime& runtime::start(const options& chosen) {
    static runtime* const only = [&] {
        callers_are_concurrent.set(chosen.concurrent);
        auto* made = new runtime{chosen};
        instance_.store(made, std::memory_order_release);
        return made;
    }();
    return *only;
}

runtime::runtime(const options& chosen)
    : progress_{transport_, {.assist = assist_with_bulk, .drive_host = chosen.drive_host}},
      job_{allocate_for_good<bulk_job>()} {
    auto& cores = allocate_for_good<cpu_set_t>();
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) std::memset(&cores, 0xff, sizeof cores);
    shm::arena& memory = shm::arena::instance();
    self_ = {.host = host_name_hash(),
             .address = transport_.own_address(),
             .job_place = memory.locate(&job_, sizeof job_),
             .cores_place = memory.locate(&cores, sizeof cores),
             .can_fence_host = heavy_fence_available(fence_scope::host),
             .concurrent = chosen.concurrent};
}

peer& runtime::meet(const introduction& who) {
    const std::lock_guard guard{peers_lock_};
    peer& met = peers_.try_emplace(who.address.name.process_id, who, transport_, progress_).first->second;
    CPU_OR(&cores_of_peers_, &cores_of_peers_, met.memory().resolve<cpu_set_t>(who.cores_place));
    host_is_crowded.set(peers_.size() > static_cast<std::size_t>(CPU_COUNT(&cores_of_peers_)));
    return met;
}

peer& runtime::known(std::uint64_t process_id) {
    const std::lock_guard guard{peers_lock_};
    return peers_.at(process_id);
}

}  // namespace farside
