#include "window/lock_proxy.hpp"

#include "window/lock_waits.hpp"

namespace farside {

lock_proxy::lock_proxy(const region_set& regions, lock_mailbox& mail)
    : regions_{regions},
      mail_{mail},
      lock_{regions.own().words},
      claims_{lock_, lock_message::subject::rank, mail, lock_.words[words::lock_broken_by]} {}

lock_message lock_proxy::read(const lock_message& report) {
    const lock_message answer = claims_.read(report);
    settle();
    return answer;
}

void lock_proxy::settle() {
    std::atomic<std::uint64_t>& shown = lock_.words[words::remote_interest];
    while (true) {
        claims_.settle();
        const std::uint64_t interest =
            (claims_.has_waiters() ? remote_waiters : 0) | (claims_.has_holders() ? remote_holders : 0);
        if (interest == shown.load(std::memory_order_relaxed)) break;
        // Pairs with a neighbour's change of the lock, after which it reads this: one sees the other.
        shown.store(interest);
    }
    if (is_contended()) mail_.keep_attending();
}

void lock_proxy::check_peers() {
    if (!is_contended()) return;
    claims_.check_holders();
    if (const int dead = claims_.has_waiters() ? dead_claimant(regions_) : -1; dead >= 0) {
        lock_.words[words::lock_broken_by].store(words::naming(dead));
    }
    claims_.refuse_waiters_if_broken();
}

}  // namespace farside
