// When a request may pass a waiter that conflicts with it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/backoff.hpp"

namespace farside {

enum class lock_mode : std::uint8_t { shared, exclusive };

constexpr lock_mode other_than(lock_mode mode) {
    return mode == lock_mode::shared ? lock_mode::exclusive : lock_mode::shared;
}

// A request that fits the holders of a lock must not wait for ever behind one that does not, since a holder
// may be waiting for it. Yet if all such requests passed, the waiter would starve. So each time its wait
// doubles, the lock is closed to them for the first half and open for the second. Some closed half outlasts
// the holders.
inline bool admits_passers(std::int64_t wanted_since_ns) {
    constexpr std::uint64_t first_closure_ns = 1 << 21;
    const auto waited = static_cast<std::uint64_t>(std::max<std::int64_t>(now_ns() - wanted_since_ns, 0));
    return waited >= first_closure_ns && (waited & std::bit_floor(waited) / 2) != 0;
}

}  // namespace farside
