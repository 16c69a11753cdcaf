#include "engine/group.hpp"

#include <algorithm>

namespace farside {
namespace {

// Failing alone would leave the others waiting, so a failure travels as an introduction with no host.
introduction introduce(const runtime::options& options) {
    try {
        return runtime::start(options).self();
    } catch (const std::exception&) {
        return {};
    }
}

}  // namespace

group::group(collectives& together, const runtime::options& options) : rank_{together.rank()} {
    const std::vector<introduction> all = together.gather(introduce(options));
    if (std::any_of(all.begin(), all.end(), [](const introduction& who) { return who.host == 0; })) {
        throw declined{obstacle::no_route};
    }
    if (std::any_of(all.begin(), all.end(),
                    [&](const introduction& who) { return who.host != all[0].host; })) {
        throw declined{obstacle::several_hosts};
    }

    obstacle found = obstacle::none;
    try {
        for (const introduction& who : all) {
            members_.push_back(&runtime::get().meet(who));
            all_can_fence_host_ &= who.can_fence_host;
            any_is_concurrent_ |= who.concurrent;
        }
    } catch (const std::exception&) {
        found = obstacle::no_route;
    }
    for (const obstacle each : together.gather(found)) {
        if (each != obstacle::none) throw declined{each};
    }
}

}  // namespace farside
