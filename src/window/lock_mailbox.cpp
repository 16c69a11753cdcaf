#include "window/lock_mailbox.hpp"

#include <unordered_map>

#include "agent/executor.hpp"

namespace farside {

// The mailboxes of a process.
class lock_mailbox::post_office final : public unattended_work {
public:
    post_office() { read_notices_with(deliver); }

    static post_office& get() { return immortal<post_office>(); }

    // A message may be for a window that has been freed since.
    static notice deliver(const notice& packed) noexcept {
        lock_message arrived = lock_message::in(packed);
        if (arrived.what == lock_message::kind::none) return {};
        const auto held = guard();
        const auto found = get().by_window.find(arrived.window);
        if (found == get().by_window.end()) return {};
        lock_mailbox& box = *found->second;
        if (arrived.sender < 0 || arrived.sender >= box.members_.size()) return {};
        if (box.reader_ != nullptr) return box.addressed(box.reader_->read(arrived));
        arrived.awaits_answer = 0;
        box.early_.push_back(arrived);
        return {};
    }

    bool tick() noexcept override {
        const auto held = guard();
        for (lock_mailbox* each : std::exchange(wanting_attention, {})) each->attend();
        return !wanting_attention.empty();
    }

    std::mutex lock;
    std::unordered_map<std::uint64_t, lock_mailbox*> by_window;
    std::vector<lock_mailbox*> wanting_attention;
};

std::unique_lock<std::mutex> lock_mailbox::guard() { return std::unique_lock{post_office::get().lock}; }

lock_mailbox::lock_mailbox(const team& members)
    : members_{members}, window_{members.next_name()}, is_listed_{members.has_network()} {
    if (!is_listed_) return;
    const auto held = guard();
    post_office::get().by_window.emplace(window_, this);
}

void lock_mailbox::open(reader& messages) {
    const auto held = guard();
    reader_ = &messages;
    for (const lock_message& each : std::exchange(early_, {})) reader_->read(each);
}

void lock_mailbox::close() {
    if (!std::exchange(is_listed_, false)) return;
    const auto held = guard();
    post_office::get().by_window.erase(window_);
    std::erase(post_office::get().wanting_attention, this);
}

notice lock_mailbox::addressed(lock_message message) const {
    message.window = window_;
    message.sender = members_.rank();
    return message.packed();
}

void lock_mailbox::nudge(int rank, lock_message::subject of) {
    const notice news = addressed({of, lock_message::kind::changed});
    if (rank == members_.rank()) {
        post_office::deliver(news);
    } else {
        requester& via = members_.neighbour_at(rank)->requests();
        const auto held = guard();
        hand_to(via, news);
        try_send();
    }
}

requester* lock_mailbox::try_reach(int rank) {
    remote_peer& peer = members_.remote(rank);
    return peer.try_connect() && !peer.rails().all().empty() ? &peer.rails().all().front()->requests
                                                             : nullptr;
}

void lock_mailbox::post(int rank, const lock_message& message) {
    delayed_.emplace_back(rank, addressed(message));
    try_send();
    if (!delayed_.empty()) keep_attending();
}

void lock_mailbox::try_send() {
    std::erase_if(delayed_, [&](const auto& each) {
        try {
            requester* via = try_reach(each.first);
            if (via != nullptr) hand_to(*via, each.second);
            return via != nullptr;
        } catch (const error&) {
            return true;  // Whoever depends on that rank hears of it from has_lost().
        }
    });
    std::erase_if(unpushed_, [](requester* via) { return via->push_posted(); });
    has_delayed_.set(!delayed_.empty() || !unpushed_.empty());
}

void lock_mailbox::hand_to(requester& via, const notice& news) {
    via.post(news);
    if (std::ranges::find(unpushed_, &via) == unpushed_.end()) unpushed_.push_back(&via);
}

void lock_mailbox::send_delayed() {
    if (!has_delayed_.get()) return;
    const auto held = guard();
    try_send();
}

bool lock_mailbox::has_lost(int rank) try {
    requester* via = try_reach(rank);
    return via != nullptr && via->look_after_posts().is_lost;
} catch (const error&) {
    return true;
}

void lock_mailbox::read_last_answer(int rank) try {
    requester* via = try_reach(rank);
    if (via == nullptr) return;
    const lock_message answer = lock_message::in(via->look_after_posts().answer);
    if (answer.window == window_) reader_->read(answer);
} catch (const error&) {  // As in try_send().
}

void lock_mailbox::keep_attending() {
    if (std::exchange(wants_attention_, true)) return;
    post_office::get().wanting_attention.push_back(this);
    runtime::get().waiting().note_traffic(post_office::get());
}

void lock_mailbox::attend() {
    wants_attention_ = false;
    try_send();
    if (!delayed_.empty()) keep_attending();
    reader_->attend(pace_.check_is_due());
    if (!wants_attention_) pace_ = {};
}

}  // namespace farside
