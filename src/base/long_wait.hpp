#pragma once

#include "base/backoff.hpp"
#include "base/settings.hpp"

namespace farside {

// Paces the checks that an awaited peer is still there. A short wait makes none, and so needs no connection.
class long_wait {
public:
    static std::int64_t period_ns() { return std::chrono::nanoseconds{settings::get().timeout}.count() / 48; }

    bool check_is_due() {
        const std::int64_t now = now_ns();
        if (now < next_ns_) return false;
        const bool has_begun = next_ns_ != 0;
        next_ns_ = now + period_ns();
        return has_begun;
    }

private:
    std::int64_t next_ns_ = 0;
};

}  // namespace farside
