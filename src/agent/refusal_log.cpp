#include "agent/refusal_log.hpp"

#include <algorithm>
#include <mutex>

namespace farside {
namespace {

void add_once(std::vector<region_id>& all, region_id region) {
    if (std::find(all.begin(), all.end(), region) == all.end()) all.push_back(region);
}

}  // namespace

void refusal_log::note(verdict outcome, std::uint64_t request) {
    constexpr std::size_t most_runs = 1024;
    const auto refused = refused_regions::in(outcome);
    const auto add = [&](region_id region) { add_once(untaken_, region); };
    const std::lock_guard guard{lock_};
    refused.for_each_named(add);
    if (refused.has_more != 0) std::for_each(watched_.begin(), watched_.end(), add);
    has_untaken_.set(true);
    has_runs_.set(true);

    if (!runs_.empty() && runs_.back().second + 1 == request) {
        runs_.back().second = request;
        return;
    }
    if (runs_.size() == most_runs) {  // The oldest two become one, so that no refusal is forgotten.
        runs_[1].first = runs_[0].first;
        runs_.erase(runs_.begin());
    }
    runs_.emplace_back(request, request);
}

bool refusal_log::has_any_in(std::uint64_t first_request, std::uint64_t last_request) const {
    if (!has_runs_.get()) return false;
    const std::lock_guard guard{lock_};
    return std::any_of(runs_.rbegin(), runs_.rend(), [&](const auto& run) {
        return run.first <= last_request && first_request <= run.second;
    });
}

bool refusal_log::take_now(region_id region) {
    const std::lock_guard guard{lock_};
    const bool was_refused = std::erase(untaken_, region) > 0;
    has_untaken_.set(!untaken_.empty());
    return was_refused;
}

void refusal_log::watch(region_id region) {
    const std::lock_guard guard{lock_};
    watched_.push_back(region);
}

void refusal_log::forget(region_id region) {
    take(region);
    const std::lock_guard guard{lock_};
    std::erase(watched_, region);
}

}  // namespace farside
