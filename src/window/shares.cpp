#include "window/shares.hpp"

#include <algorithm>
#include <utility>

namespace farside {

template <class Done>
bool shares::wait_a_while(Done done) {
    if (done()) return true;
    const auto deadline = std::chrono::steady_clock::now() + patience_;
    bool is_done = false;
    bool is_late = false;
    progress_.wait_until(
        [&] { return (is_done = done()) || is_late; },
        [&](std::uint64_t /*round*/) { is_late = std::chrono::steady_clock::now() > deadline; });
    if (!is_done) patience_ = std::min(2 * patience_, most_patience);
    return is_done;
}

void shares::take() {
    const blanket_lock blanket = blanket_of(regions_);
    wait_a_while([&] { return !blanket.is_wanted(); });
    held_ = blanket.try_share() ? held::blanket : held::each_rank;
    if (held_ == held::each_rank) take_each_rank();
}

void shares::take_each_rank() {
    const int size = regions_.size();
    const auto nth = [&](int index) { return lock_of(regions_, index % size); };
    for (int first = 0, taken = 0; taken < size;) {
        const epoch_lock next = nth(first + taken);
        const std::uint64_t queue_head = next.queue_head();
        wait_a_while([&] { return queue_head == 0 || next.queue_head() != queue_head; });

        const auto is_granted = [&] { return !next.is_exclusive(); };
        next.reserve_share();
        if (taken == 0 || !wait_a_while(is_granted)) {
            for (int index = 0; index < taken; ++index) nth(first + index).unlock(lock_mode::shared);
            first = (first + std::exchange(taken, 0)) % size;
            progress_.wait_until(is_granted);
        }
        ++taken;
    }
}

void shares::give_up() {
    if (held_ == held::blanket) blanket_of(regions_).unshare();
    for (int rank = 0; held_ == held::each_rank && rank < regions_.size(); ++rank) {
        lock_of(regions_, rank).unlock(lock_mode::shared);
    }
    held_ = held::none;
}

bool shares::are_wanted() const {
    for (int rank = 0; held_ == held::each_rank && rank < regions_.size(); ++rank) {
        if (lock_of(regions_, rank).is_wanted()) return true;
    }
    return held_ == held::blanket && blanket_of(regions_).is_wanted();
}

}  // namespace farside
