// How an offload's steps are posted and completed.
#include "engine/offload.hpp"

#include "base/backoff.hpp"

namespace farside {
namespace {

bool is_write(const rdma_operation& work) { return work.what < rdma_operation::verb::read; }

}  // namespace

offload::offload(std::unique_ptr<link> raw) : raw_{std::move(raw)}, exchanges_(declared().max_in_flight + 1) {
    for (exchange& each : exchanges_) each.buffer = sparse_array<std::byte>{declared().max_exchange_bytes};
}

capabilities offload::declared() const {
    capabilities own = raw_->declared();
    own.max_in_flight = 31;
    own.least_lent_bytes = own.least_tail_bytes;  // A step may be posted long after send().
    own.frees_sources_early = true;
    own.needs_pushing = true;
    return own;
}

std::byte* offload::open_request() {
    if (sent_ - taken_ + 1 < exchanges_.size()) return exchange_at(sent_).buffer.data();
    if (!is_done(exchange_at(taken_))) {
        hurry();  // Otherwise a ring that stays full would be flushed each time.
    }
    return nullptr;
}

void offload::send(std::size_t request_bytes, std::size_t /*reply_bytes*/, sequel next, const tails& ends) {
    give_up_recalled_keys();
    plan(exchange_at(sent_), request_bytes, next, ends);
    ++sent_;
    next == sequel::awaits_reply ? hurry() : move_on();
}

const std::byte* offload::take_reply() {
    if (taken_ == sent_) return nullptr;
    const exchange& oldest = exchange_at(taken_);
    if (!is_done(oldest)) move_on();
    if (!is_done(oldest)) return nullptr;
    ++taken_;
    return oldest.reply;
}

// A flush costs a round trip, so there is none until somebody waits.
void offload::hurry() {
    wanted_until_ = sent_;
    plan_flush(true);
    move_on();
}

bool offload::has_freed_sources(std::uint64_t requests) {
    raw_->hurry();
    move_on();
    for (std::uint64_t number = taken_; number < requests; ++number) {
        if (exchange_at(number).steps_left > 0) return false;
    }
    return true;
}

// A step may have to wait for the peer's answer to an earlier one. If that is slow, it is left to the agent's
// ticks, so that a stopped peer holds up no caller.
bool offload::push() {
    constexpr std::int64_t patience_ns = 5'000'000;
    move_on();
    if (raw_->push() && unposted_.empty()) return true;
    raw_->hurry();
    if (held_up_since_ns_ == 0) held_up_since_ns_ = now_ns();
    return now_ns() - held_up_since_ns_ > patience_ns;
}

void offload::wake_peer() {
    move_on();
    raw_->wake_peer();
}

const std::string* offload::failure() {
    if (taken_ == sent_) {
        take_completions();  // A flush may have been overtaken, and its end would hide a loss.
    }
    const std::string* cause = raw_->failure();
    if (cause == nullptr) return nullptr;
    unposted_.clear();
    posted_.clear();
    requested_.clear();
    fetches_in_flight_ = writes_in_flight_ = 0;
    is_asking_ = false;
    reached_ = promised_ = planned_;
    taken_ = sent_;
    return cause;
}

bool offload::try_send(const step& next) {
    std::byte* const start = raw_->open_request();
    if (start == nullptr) return false;
    std::byte* end = start;
    std::size_t reply_bytes = sizeof(verdict);
    tails ends;
    if (next.is == step::kind::question) {
        const auto source = next.question.packed();
        command::write(start, enrol_action, next.region, {next.work.operand, source.size()});
        end = std::copy(source.begin(), source.end(), start + sizeof(command));
        reply_bytes += sizeof(enrolment);
    } else if (const exchange* whole = next.part_of) {
        for (const byte_view part : whole->commands) end = std::copy(part.begin(), part.end(), end);
        for (const std::span<std::byte> part : whole->results) reply_bytes += part.size();
        ends = whole->ends;
    }
    raw_->send(static_cast<std::size_t>(end - start) + padded(ends.of_request.size()),
               reply_bytes + ends.of_reply.size(), next.next, ends);
    requested_.push_back(next);
    return true;
}

bool offload::try_post(const step& next) {
    if (next.is == step::kind::over) return true;
    const bool lacks_writes = can_.completion_is_remote ? next.awaits_writes > 0 && writes_in_flight_ > 0
                                                        : next.awaits_writes > reached_.writes;
    if (lacks_writes || next.awaits_immediates > reached_.immediates ||
        (next.awaits_fetches && fetches_in_flight_ > 0)) {
        return false;
    }
    if (next.is != step::kind::operation) return try_send(next);
    unposted_.front().work.label = next_label_;
    if (!raw_->post(next.work)) return false;
    ++next_label_;
    ++(is_write(next.work) ? writes_in_flight_ : fetches_in_flight_);
    posted_.push_back(next);
    return true;
}

void offload::complete(const step& done, verdict said) {
    held_up_since_ns_ = 0;
    reached_.advance_to(done.proves);
    if (done.part_of == nullptr) return;
    if (said != verdict::done) store(done.part_of->reply, merged(load<verdict>(done.part_of->reply), said));
    --done.part_of->steps_left;
}

void offload::complete_operation(step& done, bool is_refused) {
    if (is_refused && !is_write(done.work)) std::ranges::fill(done.work.local, std::byte{});
    complete(done, is_refused ? refusal_for(done.region) : verdict::done);
    done.is = step::kind::over;
}

void offload::take_completions() {
    while (const auto completion = posted_.empty() ? std::nullopt : raw_->take_completion()) {
        step& done = posted_[completion->label - (next_label_ - posted_.size())];
        --(is_write(done.work) ? writes_in_flight_ : fetches_in_flight_);
        complete_operation(done, completion->is_refused);
        while (!posted_.empty() && posted_.front().is == step::kind::over) posted_.pop_front();
    }
}

void offload::take_replies() {
    for (; !requested_.empty(); requested_.pop_front()) {
        const std::byte* reply = raw_->take_reply();
        if (reply == nullptr) return;
        const step& done = requested_.front();
        complete(done, load<verdict>(reply));
        reply += sizeof(verdict);
        if (done.is == step::kind::question) {
            keys_.learn(done.region, done.work.operand, done.question, load<enrolment>(reply));
            std::copy_n(reply, done.work.local.size(), done.work.local.begin());
            is_asking_ &= done.question.is_first;
        } else if (done.part_of != nullptr) {
            for (const std::span<std::byte> part : done.part_of->results) {
                std::copy_n(std::exchange(reply, reply + part.size()), part.size(), part.begin());
            }
        }
    }
}

// What was planned with such a key was issued before the owner could know that it has ended, so it is
// refused.
void offload::give_up_recalled_keys() {
    for (memory_key key{}; can_.recalls_keys && (key = raw_->take_recalled_key()) != memory_key::none;) {
        take_replies();
        keys_.forget(key);
        for (std::size_t index = 0; index < unposted_.size(); ++index) {
            step& doomed = unposted_[index];
            if (doomed.is != step::kind::operation || doomed.work.there.key != key) continue;
            const frontier promised = std::exchange(doomed.proves, {});
            complete_operation(doomed, true);
            // A flush may be counting on a read, and an empty request proves as much.
            if (promised.writes > 0) doomed = {.is = step::kind::request, .proves = promised};
        }
    }
}

void offload::move_on() {
    take_completions();
    take_replies();
    if (!unposted_.empty()) {
        give_up_recalled_keys();
        while (!unposted_.empty() && try_post(unposted_.front())) unposted_.pop_front();
        raw_->ring_doorbell();
    }
    if (taken_ < wanted_until_) raw_->hurry();
}

}  // namespace farside
