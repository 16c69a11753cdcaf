#include "window/phase_relay.hpp"

#include "window/lock_waits.hpp"

namespace farside {

using kind = lock_message::kind;

phase_relay::phase_relay(const region_set& regions, lock_mailbox& mail)
    : mail_{mail},
      parent_{regions.members().parent_leader()},
      lock_{regions, words::presence_below},
      broken_by_{lock_.leaders_word(words::phase_broken_by)},
      below_{{{{lock_}, lock_message::subject::phase, mail, broken_by_},
              {{lock_}, lock_message::subject::phase, mail, broken_by_}}} {}

lock_message phase_relay::read(const lock_message& report) {
    const lock_message answer = below(report.mode).read(report);
    settle();
    return answer;
}

lock_message phase_relay::hear(const lock_message& news) {
    grant& own = above(news.mode);
    if (own.hear(news)) {
        if (own.standing() == kind::refused) {
            broken_by_.store(words::naming(own.culprit()));
            own.release(mail_);  // The leader above has dropped the claim already.
        }
        settle();
    }
    return own.answer_to(news);
}

void phase_relay::settle() {
    // Those who have reserved a phase are in it as soon as it begins, so it may close again at once.
    do {
        for (auto& each : below_) each.settle();
    } while (parent_ < 0 ? try_change_phase() : follow_parent());
    for (auto& each : below_) each.settle();  // It recalls what has just begun to close.

    const phase_lock::phase current = lock_.current();
    lock_.leaders_word(words::holder_below).store(current ? words::naming(below(*current).any_holder()) : 0);
    const auto is_awaited = [&](lock_mode mode) {
        return below(mode).has_waiters() || above(mode).standing() == kind::requested;
    };
    if (lock_.is_closing() || std::ranges::any_of(modes, is_awaited)) mail_.keep_attending();
}

// At the root.
bool phase_relay::try_change_phase() {
    lock_.reopen_if_unwanted();
    for (const lock_mode mode : modes) {
        if (mode != lock_.current() && lock_.is_anyone_in(mode)) return lock_.try_change_to(mode);
    }
    return false;
}

// This and the next two return whether they have changed something.
bool phase_relay::follow_parent() {
    return follow_parent_in(lock_mode::shared) || follow_parent_in(lock_mode::exclusive) ||
           give_back_if_idle();
}

bool phase_relay::follow_parent_in(lock_mode mode) {
    grant& own = above(mode);
    const phase_lock::phase current = lock_.current();
    const bool is_wanted = current != mode && lock_.is_anyone_in(mode);
    // A grant that comes recalled is used once.
    if (own.standing() == kind::recalled && (current == mode ? lock_.try_change_to({}) : !is_wanted)) {
        mail_.post(parent_, own.release(mail_));
        return true;
    }
    if (is_wanted && own.standing() == kind::none) {
        mail_.post(parent_, own.request(mail_, lock_message::subject::phase, mode));
    }
    if (current || !own.is_held()) return false;
    is_watching_ = false;
    idle_at_ns_ = 0;
    return lock_.try_change_to(mode);
}

// The leader above cannot tell whether a host that it has lost is in the phase. So a host gives the phase
// back once it has been idle for a while, and the first time at once.
bool phase_relay::give_back_if_idle() {
    constexpr std::int64_t idle_ns = 20'000'000;
    const phase_lock::phase current = lock_.current();
    if (!current || above(*current).standing() != kind::granted) return false;
    const std::int64_t now = now_ns();
    if (is_watching_ && now < idle_at_ns_) {
        mail_.keep_attending();
        return false;
    }

    // Pairs with the fence of a rank that leaves: it sees this, or the scan that follows sees it gone.
    std::atomic<std::uint64_t>& watch = lock_.leaders_word(words::idle_watch);
    const bool has_one_left = watch.exchange(awaits_leaver) == 0 && is_watching_;
    is_watching_ = true;
    const bool is_empty = !lock_.is_anyone_in(*current);
    const bool has_been_quiet = std::exchange(idle_at_ns_, 0) != 0 && !has_one_left;
    if (is_empty && (has_been_quiet || !has_given_back_)) {
        if (lock_.try_change_to({})) {
            watch.store(0);
            has_given_back_ = true;
            mail_.post(parent_, above(*current).release(mail_));
        } else {
            lock_.reopen();  // A rank has slipped in.
        }
        return true;
    }
    if (is_empty || has_one_left) {
        watch.store(notes_leavers);
        idle_at_ns_ = now + idle_ns;
        mail_.keep_attending();
    }
    return false;
}

void phase_relay::check_peers() {
    lock_.forget_dead_waiters();
    const phase_lock::phase current = lock_.current();
    if (current && lock_.is_closing()) {
        below(*current).check_holders();
        lock_.for_each_rank_in(*current, [&](const neighbour& holder) {
            if (has_ended(holder)) broken_by_.store(words::naming(holder.rank));
        });
    }
    if (parent_ >= 0) check_parent();
    for (const lock_mode mode : modes) {
        if (mode != lock_.current()) below(mode).refuse_waiters_if_broken();
    }
}

void phase_relay::check_parent() {
    mail_.read_last_answer(parent_);
    for (grant& own : above_) {
        if (own.standing() == kind::requested) {
            if (mail_.has_lost(parent_)) broken_by_.store(words::naming(parent_));
            mail_.post(parent_, own.report(mail_, kind::requested));  // For its answer.
        } else if (own.standing() == kind::recalled && broken_by_.load() != 0) {
            mail_.post(parent_, own.spoil(mail_, words::rank_in(broken_by_.load())));
        }
    }
}

}  // namespace farside
