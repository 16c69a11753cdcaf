#include "window/rank_lock.hpp"

#include <utility>

namespace farside {

bool rank_lock::attempt::advance() {
    if (stage_ == stage::fresh && lock_.try_lock(mode_)) return true;
    return mode_ == lock_mode::exclusive ? advance_writer() : advance_sharer();
}

bool rank_lock::attempt::advance_writer() {
    std::atomic<std::uint64_t>& word = lock_.word();
    if (stage_ == stage::fresh) {
        place_ = word.fetch_add(std::uint64_t{1} << next_shift) >> next_shift;
        stage_ = stage::queued;
    }
    for (std::uint64_t seen = word.load(); (seen >> served_shift & ticket_mask) == place_;) {
        if ((seen & holders) != 0) {
            if (std::exchange(stage_, stage::first_in_queue) == stage::queued) {
                lock_.words_[words::wanted_since].store(static_cast<std::uint64_t>(now_ns()));
            }
            break;
        }
        const std::uint64_t following = (place_ + 1) & ticket_mask;
        const std::uint64_t next = seen >> next_shift;
        // An empty queue goes back to zero, which is what try_lock() guesses.
        const std::uint64_t queue = following == next ? 0 : next << next_shift | following << served_shift;
        if (word.compare_exchange_weak(seen, queue | exclusive)) {
            lock_.plates_.put_up(lock_mode::exclusive);
            return true;
        }
    }
    return false;
}

bool rank_lock::attempt::advance_sharer() {
    if (stage_ != stage::reserved) {
        const std::uint64_t head = queue_head();
        const auto since_ns = static_cast<std::int64_t>(lock_.words_[words::wanted_since].load());
        if (std::exchange(stage_, stage::deferring) == stage::fresh) {
            place_ = head;
            wanted_since_ns_ = since_ns;
        }
        // A queue that has emptied starts at the same ticket again, so the time tells those writers apart.
        if (head != 0 && head == place_ && since_ns == wanted_since_ns_ && !admits_passers(since_ns))
            return false;
        // The share keeps writers out at once, and is held as soon as the lock is not exclusive.
        lock_.word().fetch_add(holder(lock_mode::shared));
        lock_.plates_.put_up(lock_mode::shared);
        stage_ = stage::reserved;
    }
    return !is_exclusive(lock_.word().load());
}

std::uint64_t rank_lock::attempt::queue_head() const {
    const std::uint64_t queue = lock_.word().load() >> served_shift;
    return queue == 0 ? 0 : (queue & ticket_mask) + 1;
}

}  // namespace farside
