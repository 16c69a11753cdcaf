#include "window/phase_relay.hpp"

namespace farside {

using kind = lock_message::kind;

phase_relay::phase_relay(const region_set& regions, lock_mailbox& mail)
    : regions_{regions},
      mail_{mail},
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

void phase_relay::hear(const lock_message& news) {
    grant& own = above(news.mode);
    if (!own.hear(news)) return;
    if (own.standing() == kind::refused) broken_by_.store(words::naming(own.culprit()));
    settle();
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

// At the root. A phase that has closed ends even if its waiter has given up.
bool phase_relay::try_change_phase() {
    const phase_lock::phase current = lock_.current();
    for (const lock_mode mode : modes) {
        if (mode != current && (lock_.is_closing() || lock_.is_anyone_in(mode)))
            return lock_.try_change_to(mode);
    }
    return false;
}

// Returns whether the phase has changed.
bool phase_relay::follow_parent() {
    const phase_lock::phase current = lock_.current();
    if (current && above(*current).standing() == kind::recalled && lock_.try_change_to({})) {
        mail_.post(parent_, above(*current).release(mail_));
        return true;
    }
    for (const lock_mode mode : modes) {
        grant& own = above(mode);
        if (!current && own.is_held()) return lock_.try_change_to(mode);
        if (own.standing() == kind::none && lock_.is_anyone_in(mode)) {
            mail_.post(parent_, own.request(mail_, lock_message::subject::phase, mode));
        }
    }
    return false;
}

void phase_relay::check_peers() {
    if (const phase_lock::phase current = lock_.current(); current && lock_.is_closing()) {
        below(*current).check_holders();
        lock_.for_each_rank_in(*current, [&](const neighbour& holder) {
            std::optional<error> loss;
            attempt(loss, [&] { holder.check_is_there(); });
            if (loss) broken_by_.store(words::naming(holder.rank));
        });
    }
    if (parent_ >= 0) check_parent();
    for (auto& each : below_) each.refuse_waiters_if_broken();
}

void phase_relay::check_parent() {
    mail_.read_last_answer(parent_);
    for (grant& own : above_) {
        if (own.standing() == kind::requested) {
            if (mail_.has_lost(parent_)) broken_by_.store(words::naming(parent_));
            mail_.post(parent_, own.report(mail_, kind::requested));  // For its answer.
        } else if (own.standing() == kind::recalled && broken_by_.load() != 0) {
            lock_message news = own.report(mail_, kind::spoilt);
            news.culprit = words::rank_in(broken_by_.load());
            mail_.post(parent_, news);
        }
    }
}

}  // namespace farside
