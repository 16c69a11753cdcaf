#include "window/shares.hpp"

#include <algorithm>
#include <utility>

#include "window/lock_waits.hpp"
#include "window/word_service.hpp"

namespace farside {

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
        return epoch_lock::patience_ns(start, wanted.wanted_since_ns());
    });
}

void shares::take() {
    if (regions_.has_remote_ranks()) {
        take_each_rank();
        return regions_.require_entry(selector_for(service::share, regions_.rank()));
    }
    const blanket_lock blanket = blanket_of(regions_);
    defer_to_writer(blanket, [&] { return !blanket.is_wanted(); });
    if (!blanket.try_share()) return take_each_rank();
    held_ = held::blanket;
}

void shares::take_each_rank() {
    const std::size_t size = regions_.neighbours().size();
    const auto nth = [&](std::size_t index) { return regions_.neighbours()[index % size].rank; };
    std::int64_t patience_ns = epoch_lock::least_patience_ns;
    for (std::size_t first = 0, taken = 0; taken < size;) {
        const int rank = nth(first + taken);
        const epoch_lock next = lock_of(regions_, rank);
        const std::uint64_t queue_head = next.queue_head();
        defer_to_writer(next, [&] { return queue_head == 0 || next.queue_head() != queue_head; });

        const auto is_granted = [&] { return !next.is_exclusive(); };
        next.reserve_share();
        if (taken > 0 && !wait_a_while(is_granted, [&](std::int64_t /*start*/) { return patience_ns; })) {
            for (std::size_t index = 0; index < taken; ++index) {
                lock_of(regions_, nth(first + index)).unlock(lock_mode::shared);
            }
            first = (first + std::exchange(taken, 0)) % size;
            patience_ns *= 2;
        }
        if (taken++ == 0) await_lock(regions_, rank, is_granted);
    }
    held_ = held::each_rank;
}

void shares::give_up() {
    if (held_ == held::each_rank && regions_.has_remote_ranks()) {
        give_up_remote();
    } else {
        regions_.complete();
    }
    fence(std::memory_order_seq_cst);  // As in window::publish_stores().
    if (held_ == held::blanket) blanket_of(regions_).unshare();
    for (const neighbour& each :
         regions_.neighbours().first(held_ == held::each_rank ? regions_.neighbours().size() : 0)) {
        lock_of(regions_, each.rank).unlock(lock_mode::shared);
    }
    held_ = held::none;
}

// No share ends before the last is held, or a writer could come between two of this epoch's operations.
void shares::give_up_remote() {
    regions_.require_entry(0);
    int entered = 0;
    regions_.for_each_remote([&](const network_region& each) { entered += each.has_entered() ? 1 : 0; });
    if (entered > 1) regions_.complete();
    const std::uint64_t release = selector_for(service::unlock_shared, regions_.rank());
    regions_.for_each_requested([&](const target& each) {
        const bool has_share = each.is_remote() && each.remote->has_entered();
        if (!each.is_remote() || each.remote->leave(release)) each.complete();
        if (has_share) report_any_loss(regions_, *each.remote);
    });
}

bool shares::are_wanted() const {
    if (held_ != held::each_rank) return held_ == held::blanket && blanket_of(regions_).is_wanted();
    for (int rank = 0; rank < regions_.size(); ++rank) {
        const target& each = regions_[rank];
        const bool is_held = !each.is_remote() || (each.unit() != 0 && each.remote->has_entered());
        if (is_held && regions_.call(rank, selector_for(service::lock_is_wanted)) != 0) return true;
    }
    return false;
}

}  // namespace farside
