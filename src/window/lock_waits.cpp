#include "window/lock_waits.hpp"

#include <thread>

#include "window/word_service.hpp"

namespace farside {
namespace {

struct deferral {
    std::thread::id thread;
    remote_region* region;
    bool is_in_use = false;  // Its thread is waiting for it, so it must not be freed.
};

struct deferrals {
    caller_lock lock;
    std::vector<deferral> all;
};

// Threads that take turns count as one.
std::thread::id caller() {
    return callers_are_concurrent.get() ? std::this_thread::get_id() : std::thread::id{};
}

}  // namespace

void check_claims(region_set& regions, int rank) {
    for (int below = regions.size();
         (below = static_cast<int>(regions.call(rank, selector_for(service::next_claim, below)))) > 0;) {
        regions.check_is_there(--below);
    }
}

void deferred_lock::remember(remote_region& locked) {
    auto& [lock, all] = immortal<deferrals>();
    const std::lock_guard guard{lock};
    all.push_back({caller(), &locked});
    count.set(all.size());
}

void deferred_lock::forget(remote_region& unlocked) {
    deferrals& known = immortal<deferrals>();
    for (backoff pace; exists(); pace.pause()) {
        const std::lock_guard guard{known.lock};
        const auto found = std::find_if(known.all.begin(), known.all.end(),
                                        [&](const deferral& each) { return each.region == &unlocked; });
        if (found == known.all.end()) return;
        if (found->is_in_use) continue;
        known.all.erase(found);
        return count.set(known.all.size());
    }
}

void deferred_lock::obtain_now() {
    deferrals& known = immortal<deferrals>();
    const auto is_own = [thread = caller()](const deferral& each) { return each.thread == thread; };
    std::unique_lock guard{known.lock};
    const auto found = std::find_if(known.all.begin(), known.all.end(), is_own);
    if (found == known.all.end()) return;
    found->is_in_use = true;
    remote_region& region = *found->region;
    guard.unlock();
    if (region.is_asking()) region.pass_gate();
    guard.lock();
    std::erase_if(known.all, is_own);
    count.set(known.all.size());
}

}  // namespace farside
