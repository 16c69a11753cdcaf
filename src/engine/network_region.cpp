#include "engine/network_region.hpp"

namespace farside {

using milestone = carrier::milestone;

network_region::network_region(remote_peer& owner, requester& home, const distant_region& region,
                               shortcut& to_home)
    : owner_{owner}, home_{home}, region_{region}, shortcut_{to_home} {
    if (!region.enrols_on_first_use) introduce();
}

void network_region::introduce_now() {
    const std::lock_guard guard{lock_};
    if (is_introduced_.load(std::memory_order_relaxed)) return;
    for (const auto& each : owner_.rails().all()) {
        each->introduce(region_);
        if (region_.is_dynamic) each->requests.refusals().watch(region_.id);
    }
    is_introduced_.store(true, std::memory_order_release);
}

void network_region::forget_refusals() {
    for (const auto& each : owner_.rails().all()) each->requests.refusals().forget(region_.id);
}

pending network_region::transfer(action what, cursor& there, std::size_t bytes, offset_range hull,
                                 cursor& source, cursor& result) {
    constexpr std::size_t least_worth_waiting_for = 256 * kib;
    introduce();
    const std::lock_guard guard{lock_};
    if (region_.is_dynamic && !attachments_.known_at(hull.start).holds(hull.start, hull.size)) {
        attachments_.check(there, bytes);
    }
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
        const carrier::ticket request = home_.issue(what, region_.id, there, bytes, source, result);
        open_shortcut(hull.start);
        return {&home_, request};
    }
    if (what.is_atomic()) {
        shortcut_.close();
        striped_low_ = striped_high_ == 0 ? hull.start : std::min(striped_low_, hull.start);
        striped_high_ = std::max(striped_high_, hull.start + hull.size);
    }
    const std::size_t striped = what.unordered_bytes(bytes);
    last_stripes_ = owner_.stripes().issue(what.for_part(false), region_.id, there, striped, source, result);
    if (striped == bytes) return {&owner_.stripes(), last_stripes_};

    // Nothing is ordered between rails, so the end of a strong put waits until the rest has landed (G4).
    complete_stripes();
    check_delivery();
    const carrier::ticket end = home_.issue(what, region_.id, there, bytes - striped, source, result);
    home_.send_staged();
    return {&home_, end};
}

void network_region::open_shortcut(std::uint64_t offset) {
    // The short paths copy the source, and a link that would borrow even the smallest is to do that.
    if (striped_high_ != 0 || (region_.is_dynamic && callers_are_concurrent.get()) || home_.borrows(1))
        return;
    home_may_have_atomics_ = true;
    const offset_range range = region_.is_dynamic ? attachments_.known_at(offset)
                                                  : offset_range{0, region_.range.start + region_.range.size};
    if (region_.is_dynamic) shortcut_.start = range.start;
    shortcut_.size.store(range.size, std::memory_order_release);
}

// Needs the lock.
bool network_region::complete_stripes() {
    if (last_stripes_ == carrier::ticket{}) return false;
    owner_.stripes().wait(last_stripes_, milestone::answered);
    last_stripes_ = {};
    striped_low_ = striped_high_ = 0;
    return true;
}

void network_region::start_completing() { home_.start_completing(); }

bool network_region::complete() {
    bool has_waited = false;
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
    complete_other_rails();
    home_.await_results();
}

void network_region::complete_locally() {
    await_results();
    home_.complete_locally();
}

bool network_region::take_refusal() {
    bool is_refused = false;
    for (const auto& each : owner_.rails().all()) is_refused |= each->requests.refusals().take(region_.id);
    return is_refused;
}

void network_region::check() {
    owner_.stripes().check();
    if (take_refusal()) [[unlikely]] {
        const std::lock_guard guard{lock_};
        attachments_.forget();
        shortcut_.close();
        fail_detached();
    }
}

void network_region::complete_other_rails() {
    const std::lock_guard guard{lock_};
    complete_stripes();
}

void network_region::prepare_to_signal() {
    complete_other_rails();
    check_delivery();
}

}  // namespace farside
