#include "window/epoch_lock.hpp"

#include <utility>

namespace farside {

bool epoch_lock::try_claim(std::uint64_t ticket, lock_mode mode, bool& is_first) const {
    const std::uint64_t conflicts = mode == lock_mode::exclusive ? holders : exclusive;
    for (std::uint64_t seen = word_.load(std::memory_order_relaxed);;) {
        if ((seen >> served_shift & ticket_mask) != ticket) return false;
        if ((seen & conflicts) != 0) {
            if (!std::exchange(is_first, true)) wanted_since_.store(static_cast<std::uint64_t>(now_ns()));
            return false;
        }
        const std::uint64_t following = (ticket + 1) & ticket_mask;
        const std::uint64_t next = seen >> next_shift;
        // An empty queue goes back to zero, which is what try_lock() guesses.
        const std::uint64_t queue = following == next ? 0 : next << next_shift | following << served_shift;
        if (word_.compare_exchange_weak(seen, queue | ((seen & holders) + holder(mode)))) {
            return plates_.put_up(mode), true;
        }
    }
}

bool blanket_lock::try_share() const {
    for (std::uint64_t seen = word_.load(std::memory_order_relaxed); seen != retired;) {
        if (word_.compare_exchange_weak(seen, seen + 1)) return plates_.put_up(lock_mode::shared), true;
    }
    return false;
}

void blanket_lock::start_retiring() const {
    std::uint64_t never = 0;
    wanted_since_.compare_exchange_strong(never, static_cast<std::uint64_t>(now_ns()));
    word_.fetch_or(retired);
}

}  // namespace farside
