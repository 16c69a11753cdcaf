// How requests are sent, awaited, and given up.
#include "agent/requester.hpp"

#include <bit>

namespace farside {

using enum link::sequel;

requester::requester(link& line, progress& waiting, std::uint64_t peer)
    : link_{line},
      progress_{waiting},
      burst_bytes_{line.declared().burst_bytes},
      capacity_{line.declared().max_exchange_bytes},
      least_tail_{line.declared().least_tail_bytes},
      least_lent_{line.declared().least_lent_bytes},
      passes_cache_lines_{line.declared().maps_memory},
      needs_pushing_{line.declared().needs_pushing},
      frees_sources_early_{line.declared().frees_sources_early},
      deliveries_(std::bit_ceil(line.declared().max_in_flight + 1)),
      delivery_mask_{deliveries_.size() - 1},
      peer_{peer} {
    link_.connect();
}

template <class Done>
void requester::wait_for_peer(Done done, std::uint64_t rounds_before_waking) {
    progress_.wait_until(
        done,
        [&](std::uint64_t round) {
            if (round > rounds_before_waking) link_.wake_peer();  // Nobody is polling there.
            give_up_if_lost();
        },
        [&] { return hold_up{.words = "{} to answer", .process = peer_}; });
}

void requester::send_staged() {
    const std::lock_guard guard{lock_};
    if (staged_ > 0) send(more_requests);
}

void requester::dispatch() {
    if (settled_.get()) return;
    const std::unique_lock guard{lock_, std::try_to_lock};
    if (guard) staged_ > 0 ? send_promptly() : await_departure();
}

// A reply costs the target a packet before it can act on what has come. So it may hold that back, unless this
// origin has lately been waiting for its replies.
void requester::send_promptly() {
    const bool wants_reply = (std::exchange(is_awaited_, false) && !needs_pushing_) || last_fetch_ > sent_;
    send(passes_cache_lines_ ? more_requests : wants_reply ? awaits_reply : leaves);
    await_departure();
}

void requester::await_departure() {
    if (!needs_pushing_) return;
    wait_for_peer([&] { return link_.push(); }, 0);
}

void requester::ask_for_replies() {
    if (staged_ > 0) return send(awaits_reply);
    if (answered_.get() < last_operation_) hurry();
}

void requester::start_completing() {
    const std::lock_guard guard{lock_};
    ask_for_replies();
}

std::optional<requester::flush_tickets> requester::try_start_flush(milestone wanted) {
    const std::unique_lock guard{lock_, std::try_to_lock};
    if (!guard) return std::nullopt;
    if (wanted == milestone::answered) return ask_for_replies(), flush_tickets{ticket{last_operation_}};
    if (staged_ > 0) send_promptly();
    return flush_tickets{ticket{last_fetch_}, ticket{last_lent_source_}};
}

bool requester::has_room() {
    const std::unique_lock guard{lock_, std::try_to_lock};
    if (!guard) return false;
    if (last_lent_result_ > sent_) send(more_requests);
    while (last_lent_result_ > answered_.get() || (staged_ == 0 && link_.open_request() == nullptr)) {
        if (!collect_one()) return link_.hurry(), !keep_waiting();
    }
    return true;
}

bool requester::complete() {
    const std::lock_guard guard{lock_};
    const bool is_busy = answered_.get() < last_operation();
    if (is_busy) finish_through(last_operation());
    send_any_posted();
    return is_busy;
}

bool requester::is_idle() {
    const std::lock_guard guard{lock_};
    return answered_.get() >= last_operation();
}

void requester::await_results() {
    const std::lock_guard guard{lock_};
    await_buffers();
}

void requester::complete_locally() {
    const std::lock_guard guard{lock_};
    await_buffers();
    if (staged_ > 0) send(more_requests);
    send_any_posted();
}

void requester::wait(ticket awaited, milestone wanted) {
    const auto request = static_cast<std::uint64_t>(awaited);
    const std::lock_guard guard{lock_};
    wanted == milestone::answered ? finish_through(request) : await_sources(request);
    if (request > sent_) send(more_requests);
    send_any_posted();
}

void requester::drain() {
    const std::lock_guard guard{lock_};
    finish_through(std::max(sent_, last_operation()));
}

void requester::expect_wait(ticket awaited, milestone wanted) {
    const std::unique_lock guard{lock_, std::try_to_lock};
    if (!guard || awaited <= ticket{sent_}) return;
    wanted == milestone::answered ? send(awaits_reply) : send_promptly();
}

bool requester::test(ticket awaited, milestone wanted) {
    const auto request = static_cast<std::uint64_t>(awaited);
    const std::unique_lock guard{lock_, std::try_to_lock};
    if (!guard) {
        const bool is_answered = seems_answered(awaited);
        fence(std::memory_order_acquire);  // Pairs with the release in collect_one().
        return is_answered;
    }
    send_any_posted();
    while (answered_.get() < request && collect_one()) failed_tests_ = 0;
    if (request > sent_) send(more_requests);
    const bool is_local = wanted == milestone::source_is_free;
    if (is_local ? are_sources_free(request) : request <= answered_.get()) return true;
    if (!is_local || !frees_sources_early_) hurry();
    return !keep_waiting();
}

bool requester::are_sources_free(std::uint64_t request) {
    const std::uint64_t lent = std::min(request, last_lent_source_);
    return lent <= answered_.get() || link_.has_freed_sources(lent);
}

void requester::await_sources(std::uint64_t request) {
    if (!frees_sources_early_) return finish_through(std::min(request, last_lent_source_));
    wait_for_peer([&] { return are_sources_free(request); }, 1);
}

// For a caller that has looked for a reply in vain. Returns false if the peer is lost.
bool requester::keep_waiting() {
    constexpr std::uint32_t tests_per_wake = 64;
    if (++failed_tests_ % tests_per_wake != 0) return true;
    link_.wake_peer();
    return !give_up_if_lost();
}

requester::status requester::poll() {
    const std::lock_guard guard{lock_};
    send_any_posted();
    collect_all();
    link_.hurry();
    if (answered_.get() < sent_) keep_waiting();
    give_up_if_lost();
    return {ticket{answered_.get()}, staged_ > 0 || link_.open_request() != nullptr};
}

void requester::check_peer_is_there() {
    const std::unique_lock guard{lock_, std::try_to_lock};
    if (!guard) return;
    if (give_up_if_lost()) fail(errc::network, "{}", *link_.failure());
}

void requester::finish_through(std::uint64_t request) {
    if (request > sent_) {
        const std::size_t further_lines = used() / cache_line;
        const bool is_alone = answered_.get() == sent_;
        send(awaits_reply);
        if (further_lines == 0) {  // The target holds the line so briefly that learning only overshoots.
            cpu_relax();
            cpu_relax();
        } else if (is_alone && passes_cache_lines_) {
            look_late(
                first_looks_[std::min<std::size_t>(std::bit_width(further_lines), first_looks_.size()) - 1]);
        }
    } else if (answered_.get() < request) {
        hurry();
    }
    while (answered_.get() < request) await_one();
}

void requester::look_late(first_look& look) {
    for (int left = look.pauses(); left > 0; --left) {
        progress_.serve();
        cpu_relax();
    }
    look.learn(collect_one());
}

bool requester::try_open() {
    while ((open_request_ = link_.open_request()) == nullptr) {
        if (!collect_one()) return false;
    }
    settled_.set(false);
    progress_.note_traffic(*this);  // Afterwards, or the agent could tick, find nothing and go back to sleep.
    return true;
}

void requester::open() {
    if (try_open()) [[likely]] {
        return;
    }
    wait_for_peer([&] { return try_open(); }, 1);
}

void requester::send(link::sequel next, const tails& ends) {
    link_.send(staged_, reply_bytes_, next, ends);
    last_operation_ = ++sent_;
    staged_ = 0;
    last_put_.staged = ~std::size_t{0};
    reply_bytes_ = sizeof(verdict);
    if (failure_.load(std::memory_order_relaxed) != nullptr) [[unlikely]] {
        give_up_if_lost();
    }
}

void requester::await_one() {
    const std::uint64_t before = answered_.get();
    wait_for_peer([&] { return answered_.get() != before || collect_one(); }, 1);
}

bool requester::collect_one() {
    const std::byte* reply = link_.take_reply();
    if (reply == nullptr) return false;
    const std::uint64_t request = answered_.get() + 1;
    if (const auto outcome = load<verdict>(reply); outcome != verdict::done) [[unlikely]] {
        note_refusal(outcome, request);
    }
    deliveries_of(request).deliver(reply + sizeof(verdict));
    fence(std::memory_order_release);  // Pairs with the acquire in test(), which then sees the results.
    answered_.set(request);
    if (request == sent_ && staged_ == 0) settled_.set(true);
    return true;
}

void requester::note_refusal(verdict outcome, std::uint64_t request) {
    if (outcome == verdict::malformed) {
        die("a peer could not read a request. Run one version of Farside on all ranks.");
    }
    refusals_.note(outcome, request);
    if (std::erase(probes_, request) == 0) refusal_count_.set(refusal_count_.get() + 1);
}

// What was in flight then counts as answered, so that every wait ends.
bool requester::give_up_if_lost() {
    collect_all();  // A peer may answer and end at once, and then nothing is lost.
    const std::string* cause = link_.failure();
    if (cause == nullptr) return false;
    if (answered_.get() < sent_) failure_.store(cause, std::memory_order_release);
    if (answered_.get() < last_operation_) loss_.store(cause, std::memory_order_release);
    for (std::uint64_t request = answered_.get(); request < sent_;) deliveries_of(++request).clear();
    fence(std::memory_order_release);  // As in collect_one().
    answered_.set(sent_);
    if (staged_ == 0) settled_.set(true);
    return true;
}

bool requester::tick() noexcept {
    if (settled_.get() && !has_posted_.get()) return false;
    const bool moving = std::exchange(answered_at_last_tick_, answered_.get()) != answered_.get();
    if ((moving && !has_posted_.get()) || !lock_.try_visit()) return true;
    collect_all();
    send_any_posted();
    if (staged_ > 0) send(more_requests);
    if (answered_.get() < sent_ && !give_up_if_lost()) {
        link_.hurry();
        link_.wake_peer();
    }
    answered_at_last_tick_ = answered_.get();
    lock_.end_visit();
    return true;
}

}  // namespace farside
