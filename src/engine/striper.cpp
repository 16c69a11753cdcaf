#include "engine/striper.hpp"

namespace farside {
namespace {

constexpr std::size_t least_chunk = 16 * kib;

}  // namespace

template <class Done>
void striper::observe_until(Done done) {
    bool is_done = false;
    while (!is_done) {
        // Each landing starts a new wait, so that a long transfer does not look like a reason to sleep.
        progress_.wait_until(
            [&] {
                const bool has_moved = observe();
                return (is_done = done()) || has_moved;
            },
            [](std::uint64_t /*round*/) {},
            [&] { return hold_up{.words = "{} to answer", .process = peer_}; });
    }
}

carrier::ticket striper::issue(action what, region_id region, cursor& there, std::size_t bytes,
                               cursor& source, cursor& result) {
    const std::lock_guard guard{lock_};
    while (lanes_.size() < rails_.all().size()) lanes_.push_back({rails_.all()[lanes_.size()].get()});
    largest_chunk_ =
        std::max(128 * kib, round_down(lanes_.front().on->line->declared().max_exchange_bytes / 2, 64 * kib));
    const ticket operation{++operations_};
    const std::size_t directions = what.writes() && what.fetches() ? 2 : 1;
    while (bytes > 0) {
        // They shrink towards the end, so that the rails finish together.
        std::size_t size = std::clamp(bytes / lanes_.size(), least_chunk, largest_chunk_ / directions);
        size = bytes < size + least_chunk / 2 ? bytes : round_down(size, 8 * what.item.size());
        lane* chosen = nullptr;
        observe_until([&] { return (chosen = choose(size)) != nullptr; });
        requester& via = chosen->on->requests;
        const ticket request = via.issue(what, region, there, size, source, result);
        via.send_staged();
        chosen->flying.push_back({operation, request, size});
        chosen->backlog += size;
        chosen->on->striped_bytes.set(chosen->on->striped_bytes.get() + size);
        chosen->last_used_ns = observed_ns_;
        bytes -= size;
    }
    mark_slow_rails();
    return operation;
}

striper::lane* striper::choose(std::size_t bytes) {
    const auto ns_for = [](const lane& each, std::size_t load) {
        return static_cast<double>(load) / each.meter.bytes_per_ns();
    };
    lane* best = nullptr;
    for (lane& each : lanes_) {
        // One that is never chosen could not show that it has recovered. Trying it costs a percent at most.
        if (each.backlog == 0 && static_cast<double>(observed_ns_ - each.last_used_ns) >
                                     std::max(1e8, 100 * ns_for(each, bytes))) {
            best = &each;
            break;
        }
        if (best == nullptr || ns_for(each, each.backlog + bytes) < ns_for(*best, best->backlog + bytes)) {
            best = &each;
        }
    }
    // A rail is trusted with more as it shows what it can carry.
    const auto allowance =
        std::max(2 * largest_chunk_, static_cast<std::size_t>(best->meter.recent_bytes() / 8));
    return best->has_room && best->backlog < allowance ? best : nullptr;
}

bool striper::observe() {
    // After a longer absence there is no telling when the chunks landed.
    constexpr std::int64_t longest_gap_ns = 2'000'000;
    const std::int64_t now = now_ns();
    const std::int64_t gap = now - std::exchange(observed_ns_, now);
    bool has_moved = false;
    for (lane& each : lanes_) {
        if (each.flying.empty() && each.has_room) continue;
        const auto [answered, has_room] = each.on->requests.poll();
        each.has_room = has_room;
        if (each.flying.empty()) continue;
        std::size_t landed = 0;
        for (; !each.flying.empty() && each.flying.front().request <= answered; each.flying.pop_front()) {
            const chunk& arrived = each.flying.front();
            landed += arrived.bytes;
            if (each.on->requests.has_refusal(arrived.request)) {
                last_refused_.set(std::max(last_refused_.get(), arrived.operation));
            }
        }
        each.backlog -= landed;
        has_moved |= landed > 0;
        if (gap < longest_gap_ns) each.meter.record(landed, gap);
    }
    return has_moved;
}

void striper::mark_slow_rails() {
    double best = 0;
    for (const lane& each : lanes_) {
        best = std::max(best, each.meter.is_known() ? each.meter.bytes_per_ns() : 0);
    }
    for (const lane& each : lanes_) {
        each.on->is_slow.set(each.meter.is_known() && 8 * each.meter.bytes_per_ns() < best);
    }
}

bool striper::has_landed(ticket awaited) const {
    return std::all_of(lanes_.begin(), lanes_.end(), [&](const lane& each) {
        return each.flying.empty() || each.flying.front().operation > awaited;
    });
}

bool striper::test(ticket awaited, milestone /*wanted*/) {
    const std::unique_lock guard{lock_, std::try_to_lock};
    if (!guard) return false;
    observe();
    return has_landed(awaited);
}

void striper::wait(ticket awaited, milestone /*wanted*/) {
    const std::lock_guard guard{lock_};
    if (!has_landed(awaited)) observe_until([&] { return has_landed(awaited); });
}

bool striper::has_refusal(ticket answered) { return last_refused_.get() >= answered; }

void striper::check() const {
    for (const auto& each : rails_.all()) each->requests.check();
}

}  // namespace farside
