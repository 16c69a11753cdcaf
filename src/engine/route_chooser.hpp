#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

#include "base/fence.hpp"

namespace farside {

enum class bulk_route : std::uint8_t { requests, direct };

// Picks the faster way to a peer's private memory by timing both. Streaming through the ring wins while the
// two cores share a cache, and loses several times over when they do not. A virtual machine cannot tell which
// is so, and it changes by the second. Threads may lose each other's samples, which does no harm.
class route_chooser {
public:
    bulk_route choose() {
        const std::uint32_t turn = turns_.get();
        turns_.set(turn + 1);
        if (turn < first_trials) return static_cast<bulk_route>(turn % 2);

        const auto [least, most] = std::minmax({cost_[0].get(), cost_[1].get()});
        const bulk_route winner = cost_[0].get() == least ? bulk_route::requests : bulk_route::direct;
        // The loser is tried again, so seldom that this adds about three percent to the time.
        if (static_cast<float>(turn - last_trial_.get()) * least < 8 * least + 32 * (most - least)) {
            return winner;
        }
        last_trial_.set(turn);
        return winner == bulk_route::direct ? bulk_route::requests : bulk_route::direct;
    }

    void record(bulk_route route, std::chrono::nanoseconds time, std::size_t bytes) {
        relaxed<float>& cost = cost_[static_cast<std::size_t>(route)];
        const float sample = static_cast<float>(time.count()) / static_cast<float>(bytes);
        const float old = cost.get();
        // Interruptions and cold caches only ever add time, so a good sample is believed at once.
        cost.set(old == 0 || sample < old ? sample : old + (std::min(sample, 4 * old) - old) / 4);
    }

private:
    static constexpr std::uint32_t first_trials = 4;

    std::array<relaxed<float>, 2> cost_;  // Nanoseconds for each byte.
    relaxed<std::uint32_t> turns_;
    relaxed<std::uint32_t> last_trial_;
};

}  // namespace farside
