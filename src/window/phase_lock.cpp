#include "window/phase_lock.hpp"

#include "window/lock_waits.hpp"

namespace farside {

bool phase_lock::is_anyone_in(lock_mode mode) const {
    return count(leaders_words_[words::presence_below].load(), mode) > 0 ||
           std::ranges::any_of(regions_->neighbours(),
                               [&](const neighbour& each) { return is_in(each, mode); });
}

// Returns false if the word has changed meanwhile.
bool phase_lock::close(state& seen) const {
    if (seen.is_closing()) return true;
    leaders_words_[words::closing_since].store(static_cast<std::uint64_t>(now_ns()));
    // Pairs with the fence of each rank that enters or leaves: it sees this, or the scan that follows sees
    // it.
    if (!word().compare_exchange_strong(seen.bits, seen.bits | state::closing)) return false;
    seen.bits |= state::closing;
    return true;
}

bool phase_lock::try_change_to(phase next) const {
    for (state seen{word().load()}; seen.mode() != next;) {
        if (const phase ending = seen.mode()) {
            if (!close(seen)) continue;
            if (is_anyone_in(*ending)) return false;
        }
        // It fails if a passer has entered behind the scan.
        if (word().compare_exchange_strong(seen.bits, seen.followed_by(next))) break;
    }
    return true;
}

void phase_lock::forget_dead_waiters() const {
    const phase ending = current();
    if (!ending) return;
    const lock_mode wanted = other_than(*ending);
    for_each_rank_in(wanted, [&](const neighbour& waiter) {
        // In this order, since it may have got into its phase before it died.
        if (has_ended(waiter) && current() != wanted)
            (*regions_)[waiter.rank].words[words::presence].store(0);
    });
}

// It counts as a new phase, so that a scan from before cannot end it. A waiter that this misses closes it
// again.
void phase_lock::reopen() const {
    for (state seen{word().load()};
         seen.is_closing() && !word().compare_exchange_weak(seen.bits, seen.followed_by(seen.mode()));) {
    }
}

void phase_lock::reopen_if_unwanted() const {
    const phase ending = current();
    if (ending && is_closing() && !is_anyone_in(other_than(*ending))) reopen();
}

bool phase_lock::attempt::advance() {
    state seen{lock_.word().load()};
    if (stage_ == stage::fresh && defers_ && seen.mode() == mode_ && seen.is_closing()) {
        closing_phase_ = seen.number();
        stage_ = stage::deferring;
    }
    if (stage_ == stage::deferring && seen.number() == closing_phase_ &&
        !admits_passers(static_cast<std::int64_t>(lock_.leaders_words_[words::closing_since].load()))) {
        return false;
    }
    if (stage_ != stage::reserved) {
        lock_.presence_->fetch_add(one(mode_));  // Pairs with close().
        stage_ = stage::reserved;
        seen = {lock_.word().load()};
    }
    while (seen.mode() == mode_) {
        if (!seen.is_closing() ||
            lock_.word().compare_exchange_weak(seen.bits, seen.bits + state::one_passer)) {
            return true;
        }
    }
    return false;
}

}  // namespace farside
