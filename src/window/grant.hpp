#pragma once

#include <atomic>

#include "window/lock_mailbox.hpp"

namespace farside {

// An origin's claim on a remote lock. All but standing() needs the mailbox's guard.
class grant {
public:
    using kind = lock_message::kind;

    // None, requested, granted, recalled or refused. The acquire pairs with the release in hear().
    kind standing() const { return stands_.load(std::memory_order_acquire); }
    bool is_held() const { return standing() == kind::granted || standing() == kind::recalled; }
    lock_mode mode() const { return mode_; }
    int culprit() const { return culprit_; }

    // These return the message to send.
    lock_message request(lock_mailbox& mail, lock_message::subject of, lock_mode mode) {
        of_ = of;
        mode_ = mode;
        claim_ = mail.next_sequence();
        stands_.store(kind::requested, std::memory_order_relaxed);
        return report(mail, kind::requested);
    }
    lock_message report(lock_mailbox& mail, kind what) const {
        return {.of = of_, .what = what, .mode = mode_, .claim = claim_, .sequence = mail.next_sequence()};
    }
    lock_message spoil(lock_mailbox& mail, int culprit) const {
        lock_message news = report(mail, kind::spoilt);
        news.culprit = culprit;
        return news;
    }
    lock_message downgrade(lock_mailbox& mail) {
        mode_ = lock_mode::shared;
        return report(mail, kind::in_use);
    }
    lock_message release(lock_mailbox& mail) {
        stands_.store(kind::none, std::memory_order_relaxed);
        return report(mail, kind::released);
    }

    // The answer to a recall, in case the release cannot be sent. It takes no sequence number.
    lock_message answer_to(const lock_message& recall) const {
        if (recall.what != kind::recalled || (recall.claim == claim_ && standing() != kind::none)) return {};
        return {.of = recall.of, .what = kind::released, .mode = recall.mode, .claim = recall.claim};
    }

    // Takes in a message or an answer of the owner. A claim only moves forward, so their order does not
    // matter. Returns whether it was news.
    bool hear(const lock_message& news) {
        if (news.claim != claim_ || standing() == kind::none || news.what <= standing()) return false;
        culprit_ = news.culprit;
        stands_.store(news.what, std::memory_order_release);
        return true;
    }

private:
    std::atomic<kind> stands_{kind::none};
    lock_message::subject of_{};
    lock_mode mode_{};
    int culprit_ = -1;
    std::uint64_t claim_ = 0;
};

}  // namespace farside
