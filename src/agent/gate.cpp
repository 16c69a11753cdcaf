#include "agent/gate.hpp"

namespace farside {

void gate::abandon() {
    if (!is_asking()) return;
    const std::lock_guard guard{via_.lock_};
    via_.finish_through(request_);  // Its reply is delivered to this object, and to the caller's buffers.
    if (std::erase(via_.gates_, this) > 0) state_.store(state::abandoned, std::memory_order_relaxed);
}

void gate::shut(std::uint64_t selector, asking when) {
    const std::lock_guard guard{via_.lock_};
    if (state_.load(std::memory_order_relaxed) == state::abandoned) return;
    commands_.clear();
    sources_.clear();
    held_bytes_ = 0;
    next_call_ns_ = 0;
    store(hold({call_action, {selector, sizeof answer_}, {address_of(&answer_), sizeof answer_}}),
          std::uint64_t{0});
    state_.store(state::unused, std::memory_order_relaxed);
    if (when == asking::soon) start_asking();
}

void gate::forget() { state_.store(state::open, std::memory_order_relaxed); }

void gate::start_asking() {
    if (state_.load(std::memory_order_relaxed) != state::unused) return;
    via_.gates_.push_back(this);
    state_.store(state::to_ask, std::memory_order_relaxed);
    via_.has_gates_.set(true);
    via_.progress_.note_traffic(via_);
}

// Returns where the source goes.
std::byte* gate::hold(const prepared_command& added) {
    const std::size_t start = sources_.size();
    commands_.push_back(added);
    sources_.resize(start + added.what.source_bytes(added.there.bytes()));
    held_bytes_ += command::max_size + padded(added.there.bytes());
    return sources_.data() + start;
}

bool gate::try_hold(action what, cursor there, std::size_t bytes, cursor source, cursor result) {
    const prepared_command added{what, there.take(bytes),
                                 what.fetches() ? result.take(bytes) : piece{0, bytes}};
    if (added.there.bytes() < bytes || added.result.bytes() < bytes) return false;
    const std::lock_guard guard{via_.lock_};
    start_asking();
    // Some may go in both directions, behind what is staged, and with the last call.
    const std::size_t room =
        std::min(most_held_bytes, (via_.capacity_ - via_.burst_bytes_) / 2 - 8 * command::max_size);
    if (!is_asking() || held_bytes_ + bytes > room || (what.writes() && via_.borrows(bytes))) return false;
    std::byte* packed = hold(added);
    if (!what.writes()) return true;
    const byte_view whole = via_.pack(packed, source, what.source_bytes(bytes));
    std::copy(whole.begin(), whole.end(), packed);
    return true;
}

bool gate::try_hold_last_call(std::uint64_t selector) {
    const std::lock_guard guard{via_.lock_};
    if (is_open()) return false;
    std::uint64_t& result = via_.ignored_result_;
    store(hold({call_action, {selector, sizeof result}, {address_of(&result), sizeof result}}),
          std::uint64_t{0});
    return true;
}

bool gate::try_pass() {
    const std::lock_guard guard{via_.lock_};
    start_asking();
    via_.advance_gates();
    return !is_asking();
}

// Returns whether the gate is open.
bool gate::advance() {
    const auto is = [&](state wanted) { return state_.load(std::memory_order_relaxed) == wanted; };
    if (is(state::asked)) {
        while (via_.answered_.get() < request_ && via_.collect_one()) {
        }
        if (via_.answered_.get() < request_ && !via_.give_up_if_lost() && via_.keep_waiting()) return false;
        hear_answer();
    }
    if (is(state::granted)) {
        const auto rest = std::span{commands_}.subspan(commands_sent_);
        if (!rest.empty() && !via_.try_send_together(region_, rest, sources_.data() + sources_sent_)) {
            via_.give_up_if_lost();
            return false;
        }
        state_.store(state::open, std::memory_order_release);
        return true;
    }
    if (next_call_ns_ != 0 && now_ns() < next_call_ns_) return false;
    answer_ = 0;  // It stays so if the peer is lost, and the loss is then reported like any other.
    if (!via_.try_send_together(region_, commands_, sources_.data())) {
        via_.give_up_if_lost();
        return false;
    }
    request_ = via_.sent_;
    commands_sent_ = commands_.size();
    sources_sent_ = sources_.size();
    state_.store(state::asked, std::memory_order_relaxed);
    return false;
}

void gate::hear_answer() {
    constexpr std::int64_t longest_pause_ns = 1'000'000;
    state_.store(answer_ == 0 ? state::granted : state::to_ask, std::memory_order_relaxed);
    if (answer_ == 0) return;
    const std::int64_t now = now_ns();
    const auto asked_for_ns = static_cast<std::int64_t>(answer_ >> pause_shift) * 1000;
    const auto last_answer = load<std::uint64_t>(sources_.data());
    if (last_answer == 0) first_refusal_ = {now, asked_for_ns};
    if (last_answer != answer_) unchanged_since_ns_ = now;
    store(sources_.data(), answer_);
    next_call_ns_ = now + std::max({asked_for_ns, pause_at_observed_pace(now, asked_for_ns),
                                    std::min((now - unchanged_since_ns_) / 32, longest_pause_ns)});
}

// The target asks for a pause in proportion to the queue ahead, and cannot know how fast that moves. A crowd
// that asked too often would keep it from the holder's requests, so this is a quarter of the wait to come.
std::int64_t gate::pause_at_observed_pace(std::int64_t now, std::int64_t asked_for_ns) const {
    // A queue that has stood still may suddenly move fast, and must not wait long for each.
    const double longest_ns = std::min(128 * static_cast<double>(asked_for_ns), 50e6);
    const auto waited = static_cast<double>(now - first_refusal_.at_ns);
    const auto behind =
        static_cast<double>(std::max<std::int64_t>(first_refusal_.asked_for_ns - asked_for_ns, 1));
    const double to_come = waited * static_cast<double>(asked_for_ns) / behind;
    return static_cast<std::int64_t>(std::min({to_come / 4, waited / 8, longest_ns}));
}

}  // namespace farside
