#include "engine/network_region.hpp"

#include "base/long_wait.hpp"

namespace farside {

using milestone = carrier::milestone;

network_region::network_region(remote_peer& owner, requester& home, const distant_region& region,
                               shortcut& to_home, std::function<void()> check_entry)
    : owner_{owner},
      home_{home},
      key_{region.id},
      size_{region.range.start + region.range.size},
      is_dynamic_{region.is_dynamic},
      label_{region.label},
      shortcut_{to_home},
      check_entry_{std::move(check_entry)} {
    for (const auto& each : owner_.rails().all()) each->introduce(region);
}

pending network_region::transfer(action what, cursor& there, std::size_t bytes, offset_range hull,
                                 cursor& source, cursor& result) {
    constexpr std::size_t least_worth_waiting_for = 256 * kib;
    if (is_dynamic_) check_attached(there, bytes, hull);
    if (!gate_.is_open()) {
        if (gate_.try_hold(what, there, bytes, source, result)) return {&home_};
        await_entry();
    }

    const std::lock_guard guard{lock_};
    bool is_striped = bytes >= striper::least_bytes && owner_.has_several_rails();
    if (what.is_atomic()) {
        if (hull.start < striped_high_ && striped_low_ < hull.start + hull.size) complete_stripes();
        if (is_striped && home_may_have_atomics_ && !home_.is_idle()) {
            is_striped = bytes >= least_worth_waiting_for;
            if (is_striped) home_.complete();
        }
        // Another thread may be past the shortcut's check already.
        home_may_have_atomics_ = !is_striped || callers_are_concurrent.get();
    }
    if (!is_striped) {
        const carrier::ticket request = home_.issue(what, key_, there, bytes, source, result);
        open_shortcut(hull.start);
        return {&home_, request};
    }
    if (what.is_atomic()) {
        shortcut_.close();
        striped_low_ = striped_high_ == 0 ? hull.start : std::min(striped_low_, hull.start);
        striped_high_ = std::max(striped_high_, hull.start + hull.size);
    }
    const std::size_t striped = what.unordered_bytes(bytes);
    last_stripes_ = owner_.stripes().issue(what.for_part(false), key_, there, striped, source, result);
    if (striped == bytes) return {&owner_.stripes(), last_stripes_};

    // Nothing is ordered between rails, so the end of a strong put waits until the rest has landed (G4).
    complete_stripes();
    check_delivery();
    const carrier::ticket end = home_.issue(what, key_, there, bytes - striped, source, result);
    home_.send_staged();
    return {&home_, end};
}

void network_region::open_shortcut(std::uint64_t offset) {
    // The short paths copy the source, and a link that would borrow even the smallest is to do that.
    if (striped_high_ != 0 || (is_dynamic_ && callers_are_concurrent.get()) || home_.borrows(1)) return;
    home_may_have_atomics_ = true;
    const offset_range range = is_dynamic_ ? attachments_.known_at(offset) : offset_range{0, size_};
    if (is_dynamic_) shortcut_.start = range.start;
    shortcut_.size.store(range.size, std::memory_order_release);
}

void network_region::check_attached(const cursor& there, std::size_t bytes, offset_range hull) {
    std::unique_lock guard{lock_};
    if (attachments_.known_at(hull.start).holds(hull.start, hull.size)) return;
    guard.unlock();
    pass_gate();  // The holder of the lock may have yet to attach it.
    guard.lock();
    attachments_.check(there, bytes);
}

void network_region::enter(std::uint64_t selector, gate::asking when) {
    shortcut_.close();
    gate_.shut(selector, when);
    has_entry_ = home_may_have_atomics_ = true;
}

void network_region::pass_gate() try {
    if (gate_.is_open()) return;
    long_wait pace;
    owner_.waiting().wait_until(
        [&] { return gate_.try_pass(); },
        [&](std::uint64_t /*round*/) {
            if (pace.check_is_due()) check_entry_();
        },
        [&] { return hold_up{.words = "the lock of {}", .process = owner_.id(), .lock_label = label_}; });
} catch (const error& hopeless) {
    const error* none = nullptr;
    auto kept = std::make_unique<error>(hopeless);
    if (lockout_.compare_exchange_strong(none, kept.get())) static_cast<void>(kept.release());
    gate_.abandon();
}

bool network_region::leave(std::uint64_t selector) {
    if (!std::exchange(has_entry_, false)) return true;
    if (gate_.is_unused()) return gate_.forget(), false;
    if (gate_.try_hold_last_call(selector)) return true;
    {
        const std::lock_guard guard{lock_};
        complete_stripes();
    }
    if (has_lost()) return true;
    const bool is_busy = !home_.is_idle();
    home_.start_call(key_, selector, is_busy ? requester::then::completes : requester::then::goes_on);
    return is_busy;
}

// Needs the lock.
bool network_region::complete_stripes() {
    if (last_stripes_ == carrier::ticket{}) return false;
    owner_.stripes().wait(last_stripes_, milestone::answered);
    last_stripes_ = {};
    striped_low_ = striped_high_ = 0;
    return true;
}

void network_region::start_completing() {
    if (gate_.is_asking()) gate_.try_pass();
    home_.start_completing();
}

bool network_region::complete() {
    const bool is_gated = gate_.is_asking();
    if (is_gated) pass_gate();
    bool has_waited = is_gated;
    {
        const std::lock_guard guard{lock_};
        if (last_stripes_ != carrier::ticket{}) {
            home_.start_completing();
            has_waited = complete_stripes();
        }
    }
    return home_.complete() || has_waited;
}

void network_region::await_results() {
    if (gate_.is_asking()) pass_gate();
    {
        const std::lock_guard guard{lock_};
        complete_stripes();
    }
    home_.await_results();
}

void network_region::complete_locally() {
    await_results();
    home_.complete_locally();
}

bool network_region::take_refusal() {
    bool is_refused = false;
    for (const auto& each : owner_.rails().all()) is_refused |= each->requests.take_refusal(key_);
    return is_refused;
}

void network_region::check() {
    owner_.stripes().check();
    if (const error* cause = lockout_.load(std::memory_order_acquire)) throw error{*cause};
    if (take_refusal()) [[unlikely]] {
        const std::lock_guard guard{lock_};
        attachments_.forget();
        shortcut_.close();
        fail_detached();
    }
}

void network_region::prepare_to_signal() {
    const std::lock_guard guard{lock_};
    complete_stripes();
    check_delivery();
}

}  // namespace farside
