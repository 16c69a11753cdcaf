// How notices are sent.
#include "agent/requester.hpp"

namespace farside {

std::byte* requester::stage_notice(const notice& news, notice& answer) {
    const std::uint64_t fetch = last_fetch_;  // No caller's buffer waits for the answer.
    std::byte* place = stage(notice_action, {}, {0, sizeof news});
    store(place, news);
    expect({address_of(&answer), sizeof answer}, {});
    last_fetch_ = fetch;
    return place;
}

notice requester::ask(const notice& question) {
    notice answer;
    const std::lock_guard guard{lock_};
    await_lent_results();
    make_room();
    stage_notice(question, answer);
    finish_through(sent_ + 1);
    send_any_posted();
    return answer;
}

void requester::tell(const notice& news) {
    const std::lock_guard guard{lock_};
    await_lent_results();
    const std::uint64_t operation = last_operation();
    make_room();
    stage_notice(news, ignored_answer_);
    send(link::sequel::leaves);
    last_operation_ = operation;
    await_departure();
    send_any_posted();
}

requester::mentioned requester::mention(const notice& news) {
    const std::lock_guard guard{lock_};
    make_room();
    std::byte* place = stage_notice(news, ignored_answer_);
    return {staged_ticket(), place};
}

bool requester::try_retract(mentioned news) {
    const std::lock_guard guard{lock_};
    if (news.request != staged_ticket() || used() > most_bytes_carried) return false;
    store(news.place, notice{});
    return true;
}

void requester::post(const notice& news) {
    {
        const std::lock_guard guard{posted_lock_};
        posted_.push_back(news);
        has_posted_.set(true);
    }
    progress_.note_traffic(*this);
}

bool requester::push_posted() {
    if (!lock_.try_visit()) return false;
    send_any_posted();
    const bool have_left = !has_posted_.get() && (!needs_pushing_ || link_.push());
    if (have_left && needs_pushing_) link_.wake_peer();  // As below.
    lock_.end_visit();
    return have_left;
}

void requester::try_send_posted() {
    const std::lock_guard guard{posted_lock_};
    if (staged_ > 0) send(link::sequel::more_requests);
    const std::uint64_t operation = last_operation_;
    std::size_t count = 0;
    while (count < posted_.size() && try_open()) {
        do {
            stage_notice(posted_[count++], answer_to_posted_);
        } while (count < posted_.size() && used() < burst_bytes_);
        send(link::sequel::leaves);
        last_operation_ = operation;
    }
    posted_.erase(posted_.begin(), posted_.begin() + static_cast<std::ptrdiff_t>(count));
    has_posted_.set(!posted_.empty());
    if (needs_pushing_) link_.push();
    if (passes_cache_lines_) link_.wake_peer();  // Nobody here waits for the reply, and so would wake it.
}

requester::sign_of_life requester::look_after_posts() {
    // A caller that is inside is waiting for the same peer, and finds a loss by itself.
    if (!lock_.try_visit()) return {failure() != nullptr};
    const sign_of_life found{give_up_if_lost(), answer_to_posted_};
    lock_.end_visit();
    return found;
}

}  // namespace farside
