#include "native/waiting.hpp"

#include <shared_mutex>

namespace farside::native {
namespace {

struct drivers {
    std::shared_mutex lock;
    std::vector<const std::function<void()>*> all;
};

}  // namespace

foreign_progress::foreign_progress(std::function<void()> drive) : drive_{std::move(drive)} {
    if (!drive_) return;
    auto& [lock, all] = immortal<drivers>();
    const std::lock_guard guard{lock};
    all.push_back(&drive_);
}

foreign_progress::~foreign_progress() {
    auto& [lock, all] = immortal<drivers>();
    const std::lock_guard guard{lock};
    std::erase(all, &drive_);
}

// A call may take microseconds, during which this process's own requests wait.
void foreign_progress::drive_all() {
    constexpr std::int64_t shortest_gap_ns = 100'000;
    thread_local std::int64_t next_ns = 0;
    const std::int64_t now = now_ns();
    if (now < next_ns) return;
    next_ns = now + shortest_gap_ns;
    auto& [lock, all] = immortal<drivers>();
    const std::shared_lock guard{lock};
    for (const auto* drive : all) (*drive)();
}

}  // namespace farside::native
