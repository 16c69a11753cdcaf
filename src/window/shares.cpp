#include "window/shares.hpp"

#include <algorithm>
#include <utility>

namespace farside {
namespace {

constexpr std::int64_t least_patience_ns = 2'000'000;

}  // namespace

// `patience_ns` is given the time at which the wait began.
template <class Done, class Patience>
bool shares::wait_a_while(Done done, Patience patience_ns) {
    if (done()) return true;
    const std::int64_t start = now_ns();
    bool is_done = false;
    bool is_late = false;
    progress_.wait_until([&] { return (is_done = done()) || is_late; },
                         [&](std::uint64_t /*round*/) { is_late = now_ns() - start > patience_ns(start); });
    return is_done;
}

template <class Lock, class Done>
void shares::defer_to_writer(const Lock& wanted, Done is_served) {
    wait_a_while(is_served, [&](std::int64_t start) {
        return std::max(least_patience_ns, start - wanted.wanted_since_ns());
    });
}

void shares::take() {
    const blanket_lock blanket = blanket_of(regions_);
    defer_to_writer(blanket, [&] { return !blanket.is_wanted(); });
    held_ = blanket.try_share() ? held::blanket : held::each_rank;
    if (held_ == held::each_rank) take_each_rank();
}

void shares::take_each_rank() {
    const int size = regions_.size();
    const auto nth = [&](int index) { return lock_of(regions_, index % size); };
    std::int64_t patience_ns = least_patience_ns;
    for (int first = 0, taken = 0; taken < size;) {
        const epoch_lock next = nth(first + taken);
        const std::uint64_t queue_head = next.queue_head();
        defer_to_writer(next, [&] { return queue_head == 0 || next.queue_head() != queue_head; });

        const auto is_granted = [&] { return !next.is_exclusive(); };
        next.reserve_share();
        if (taken > 0 && !wait_a_while(is_granted, [&](std::int64_t /*start*/) { return patience_ns; })) {
            for (int index = 0; index < taken; ++index) nth(first + index).unlock(lock_mode::shared);
            first = (first + std::exchange(taken, 0)) % size;
            patience_ns *= 2;
        }
        if (taken++ == 0) progress_.wait_until(is_granted);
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
