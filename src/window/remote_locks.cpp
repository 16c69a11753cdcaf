#include "window/remote_locks.hpp"

#include "window/words.hpp"

namespace farside {

using kind = lock_message::kind;

remote_locks::attempt::attempt(remote_locks& all, int rank, lock_mode mode)
    : all_{all}, rank_{rank}, home_{all.regions_.reach(rank).remote->home()} {
    const std::int64_t now = coarse_now_ns();
    auto held = lock_mailbox::guard();
    wanted_ = &all.locks_[rank];
    grant& claim = wanted_->claim;
    wanted_->use = mode;
    // An exclusive grant serves for a share too, until another rank wants one.
    is_kept_ =
        claim.standing() == kind::granted && claim.mode() >= mode && now - wanted_->requested_ns < lease_ns();
    if (is_kept_) {
        wanted_->was_used_again = true;
        wanted_->given_back_last = 0;
        const notice news = all.mail_.addressed(claim.report(all.mail_, kind::in_use));
        held.unlock();
        wanted_->news_of_use = home_.mention(news);
        return;
    }
    wanted_->was_used_again = false;
    wanted_->news_of_use = {};
    wanted_->requested_ns = now;
    const lock_message request = claim.request(all.mail_, lock_message::subject::rank, mode);
    held.unlock();
    ask(request);
}

void remote_locks::attempt::ask(lock_message request) {
    request.awaits_answer = 1;
    const notice answer = home_.ask(all_.mail_.addressed(request));
    const auto held = lock_mailbox::guard();
    wanted_->claim.hear(lock_message::in(answer));
}

void remote_locks::attempt::ask_again() {
    home_.check();
    auto held = lock_mailbox::guard();
    const lock_message request = wanted_->claim.report(all_.mail_, kind::requested);
    held.unlock();
    ask(request);
    home_.check();
}

int remote_locks::attempt::culprit() const {
    return wanted_->claim.standing() == kind::refused ? wanted_->claim.culprit() : -1;
}

// A grant may yet come, and is then given back at its recall.
void remote_locks::attempt::give_up() {
    const auto held = lock_mailbox::guard();
    wanted_->use.reset();
    if (wanted_->claim.standing() == kind::recalled) all_.answer_recall(rank_, *wanted_);
}

bool remote_locks::unlock(int rank) {
    network_region& region = *regions_[rank].remote;
    requester& home = region.home();
    region.complete_other_rails();
    const auto is_spoilt = [&] {
        if (!region.has_lost()) return false;
        region.signal_on_every_rail(words::lock_broken_by, words::naming(regions_.rank()));
        const auto held = lock_mailbox::guard();
        return locks_.at(rank).is_spoilt = true;
    };
    if (is_spoilt()) return region.complete();

    auto held = lock_mailbox::guard();
    remote_lock& own = locks_.at(rank);
    const bool keeps = own.claim.standing() == kind::granted && own.to_give_back == 0;
    own.is_ending = true;
    if (own.to_give_back > 0) --own.to_give_back;
    const notice news =
        mail_.addressed(keeps ? own.claim.report(mail_, kind::kept) : own.claim.release(mail_));
    held.unlock();

    bool is_busy = true;
    lock_message answer;
    if (keeps && home.try_retract(own.news_of_use)) {
        home.complete();  // The whole epoch is one request, before and after which the grant is merely kept.
        // Unless it has taken so long that the owner may have given this rank up.
        if (coarse_now_ns() - own.requested_ns > 2 * lease_ns()) answer = lock_message::in(home.ask(news));
    } else if (is_busy = !home.is_idle(); is_busy) {
        answer = lock_message::in(home.ask(news));
    } else {
        home.tell(news);
    }
    if (is_spoilt()) return is_busy;

    // Only now may a recall be answered, since that may take another rail than the operations did.
    held.lock();
    own.use.reset();
    own.is_ending = false;
    own.claim.hear(answer);
    if (own.claim.standing() == kind::recalled) answer_recall(rank, own);
    if (answer.what == kind::refused) {
        fail(errc::network,
             "rank {} had lost this rank, and has given its lock to another. Check the network.", rank);
    }
    return is_busy;
}

lock_message remote_locks::hear(const lock_message& news) {
    const auto rank = static_cast<int>(news.sender);
    const auto found = locks_.find(rank);
    if (found == locks_.end()) return {};
    remote_lock& own = found->second;
    if (own.is_spoilt) return own.claim.spoil(mail_, regions_.rank());
    if (own.claim.hear(news) && news.what == kind::recalled) answer_recall(rank, own);
    return own.is_ending ? lock_message{} : own.claim.answer_to(news);
}

void remote_locks::answer_recall(int rank, remote_lock& wanted) {
    constexpr int most_given_back = 63;
    if (wanted.use) {
        if (*wanted.use != wanted.claim.mode()) mail_.post(rank, wanted.claim.downgrade(mail_));
        return;
    }
    if (!wanted.was_used_again) {
        wanted.given_back_last =
            static_cast<std::uint8_t>(std::min(2 * wanted.given_back_last + 1, most_given_back));
        wanted.to_give_back = wanted.given_back_last;
    }
    mail_.post(rank, wanted.claim.release(mail_));
}

}  // namespace farside
