#include "agent/requester.hpp"

#include <bit>

#include "agent/gate.hpp"

namespace farside {

using enum link::sequel;

namespace {

// Each piece of a result is remembered until its reply, so this bounds the memory that a request takes.
constexpr std::size_t most_deliveries = 1000;

std::size_t bytes_in_pieces(cursor from, std::size_t pieces, std::size_t most_bytes) {
    std::size_t bytes = 0;
    for (; pieces > 0 && bytes < most_bytes; --pieces) bytes += from.take(most_bytes - bytes).bytes();
    return bytes;
}

}  // namespace

requester::requester(link& line, progress& waiting)
    : link_{line},
      progress_{waiting},
      burst_bytes_{line.declared().burst_bytes},
      capacity_{line.declared().max_exchange_bytes},
      least_tail_{line.declared().least_tail_bytes},
      least_lent_{line.declared().least_lent_bytes},
      passes_cache_lines_{line.declared().maps_memory},
      deliveries_(std::bit_ceil(line.declared().max_in_flight + 1)),
      delivery_mask_{deliveries_.size() - 1} {
    link_.connect();
    progress_.watch(*this);
}

requester::ticket requester::issue(action what, region_key region, std::uint64_t offset, std::size_t bytes,
                                   const std::byte* source, std::byte* result) {
    if (bytes <= tiny_copy_limit) return issue_tiny(what, region, offset, bytes, source, result);
    if (burst_bytes_ + command::max_size + 2 * padded(bytes) <= capacity_ && bytes < least_tail_) {
        const std::lock_guard guard{lock_};
        make_room();
        std::byte* operands = stage(what, region, {offset, bytes});
        if (what.writes()) copy_to_cold(operands, source, bytes);
        if (what.fetches()) expect({address_of(result), bytes}, what.item);
        return staged_ticket();
    }
    cursor there{offset, bytes};
    cursor source_bytes{address_of(source), bytes};
    cursor result_bytes{address_of(result), bytes};
    return issue(what, region, there, bytes, source_bytes, result_bytes);
}

requester::ticket requester::issue(action what, region_key region, cursor& there, std::size_t bytes,
                                   cursor& source, cursor& result) {
    constexpr std::size_t overhead = command::max_size + 7;  // With the padding.
    constexpr std::size_t least_worth_adding = 256;          // Holds the largest element in both directions.
    const std::size_t directions = what.writes() && what.fetches() ? 2 : 1;
    // Several requests let the two sides copy at the same time, and large ones cost less for each byte.
    const std::size_t request_goal =
        std::min(capacity_, std::max(bytes * directions / 4, 4 * burst_bytes_) + 4 * cache_line);

    const std::lock_guard guard{lock_};
    while (bytes > 0) {
        const bool is_full = used() + overhead + least_worth_adding > request_goal;
        if (is_full || (staged_ > 0 && deliveries_of(sent_ + 1).size() > most_deliveries)) {
            send(more_requests);
        }
        std::size_t limit = (request_goal - used() - overhead) >> (directions - 1);
        // Large parts keep the alignment of the whole, which copies depend on.
        limit = bytes <= limit ? bytes
                               : round_down(limit, what.item.size() * (limit >= 4 * kib ? cache_line : 1));
        if (what.fetches() && result.is_irregular()) {
            limit = round_up(bytes_in_pieces(result, most_deliveries, cursor{there}.take(limit).bytes()),
                             what.item.size());
        }
        const piece part = there.take(limit);
        bytes -= part.bytes();
        std::byte* packed = stage(what, region, part);
        const tails ends{what.writes() ? pack(packed, source, what.source_bytes(part.bytes())) : byte_view{},
                         what.fetches() ? expect(result, part.bytes(), what.item) : std::span<std::byte>{}};
        if (ends.of_request.size() >= least_lent_) last_fetch_ = last_lent_source_ = sent_ + 1;
        if (part.bytes() >= least_lent_ && what.code == opcode::get) last_lent_result_ = sent_ + 1;
        if (!ends.of_request.empty() || !ends.of_reply.empty()) send(more_requests, ends);
    }
    if (used() >= least_tail_) send(more_requests);
    return ticket{last_operation()};
}

// Returns the bytes instead, if the link had better take them from where they lie.
byte_view requester::pack(std::byte* to, cursor& source, std::size_t bytes) const {
    const kernel copy = kernels.find(reduction::replace, element{});
    byte_view tail;
    source.walk(bytes, [&](const piece& from) {
        if (from.block == bytes && bytes >= least_tail_) {
            tail = {pointer_to(from.start), bytes};
        } else if (from.count == 1) {
            copy_to_cold(to, pointer_to(from.start), from.block);
        } else {
            combine(copy, from.packed_at(address_of(to)), from, {});
        }
        to += from.bytes();
    });
    return tail;
}

// Returns the place of the bytes, if the link had better put them there itself.
std::span<std::byte> requester::expect(cursor& result, std::size_t bytes, element item) {
    std::span<std::byte> tail;
    result.walk(bytes, [&](const piece& to) {
        if (to.block < bytes || bytes < least_tail_ || item.has_hole()) return expect(to, item);
        tail = {pointer_to(to.start), bytes};
        reply_bytes_ += bytes;
        last_fetch_ = sent_ + 1;
    });
    return tail;
}

bool requester::try_send_together(region_key region, std::span<const prepared_command> commands,
                                  const std::byte* sources) {
    if (staged_ > 0 && used() >= burst_bytes_) send(more_requests);
    if (staged_ == 0 && !try_open()) return false;
    for (const auto& [what, there, result] : commands) {
        const std::size_t source_bytes = what.source_bytes(there.bytes());
        copy_bytes(stage(what, region, there), sources, source_bytes);
        sources += source_bytes;
        if (what.fetches()) expect(result, what.item);
    }
    send(awaits_reply);
    return true;
}

void requester::send_signal(region_key region, std::size_t word, std::uint64_t value, then next) {
    await_lent_results();
    const std::uint64_t operation = last_operation();
    const bool is_awaited = (next == then::completes ? operation : last_fetch_) > answered_.get();
    make_room();
    store(stage(signal_action, region, {word, sizeof value}), value);
    send(is_awaited ? awaits_reply : leaves);
    last_operation_ = operation;
}

void requester::signal(region_key region, std::size_t word, std::uint64_t value, then next) {
    const std::lock_guard guard{lock_};
    send_signal(region, word, value, next);
}

bool requester::signal_if_busy(region_key region, std::size_t word, std::uint64_t value) {
    const std::lock_guard guard{lock_};
    if (staged_ == 0) {
        collect_all();
        if (answered_.get() == sent_) return false;
    }
    send_signal(region, word, value, then::goes_on);
    return true;
}

void requester::send_call(region_key region, std::uint64_t selector, std::uint64_t& result, then next) {
    await_lent_results();
    make_room();
    store(stage(call_action, region, {selector, sizeof result}), std::uint64_t{0});
    expect({address_of(&result), sizeof result}, {});
    send(next == then::completes ? awaits_reply : leaves);
}

std::uint64_t requester::call(region_key region, std::uint64_t selector) {
    std::uint64_t result = 0;
    const std::lock_guard guard{lock_};
    send_call(region, selector, result, then::completes);
    finish_through(sent_);
    check();
    return result;
}

void requester::start_call(region_key region, std::uint64_t selector, then next) {
    const std::lock_guard guard{lock_};
    const std::uint64_t fetch = last_fetch_;
    send_call(region, selector, ignored_result_, next);
    last_fetch_ = fetch;
}

void requester::send_staged() {
    const std::lock_guard guard{lock_};
    if (staged_ > 0) send(more_requests);
}

void requester::start_completing() {
    const std::lock_guard guard{lock_};
    if (staged_ > 0) return send(awaits_reply);
    if (answered_.get() < last_operation_) link_.hurry();
}

bool requester::complete() {
    const std::lock_guard guard{lock_};
    advance_gates();
    if (answered_.get() >= last_operation()) return false;
    finish_through(last_operation());
    return true;
}

bool requester::is_idle() {
    const std::lock_guard guard{lock_};
    return answered_.get() >= last_operation();
}

void requester::await_results() {
    const std::lock_guard guard{lock_};
    finish_through(last_fetch_);
}

void requester::complete_locally() {
    const std::lock_guard guard{lock_};
    advance_gates();
    finish_through(last_fetch_);
    if (staged_ > 0) send(more_requests);
}

void requester::wait(ticket awaited, milestone wanted) {
    const auto request = static_cast<std::uint64_t>(awaited);
    const std::lock_guard guard{lock_};
    advance_gates();
    finish_through(must_be_answered(request, wanted));
    if (request > sent_) send(more_requests);
}

void requester::drain() {
    const std::lock_guard guard{lock_};
    finish_through(std::max(sent_, last_operation()));
}

bool requester::test(ticket awaited, milestone wanted) {
    constexpr std::uint32_t tests_per_wake = 64;
    const auto request = static_cast<std::uint64_t>(awaited);
    const std::lock_guard guard{lock_};
    advance_gates();
    while (answered_.get() < request && collect_one()) failed_tests_ = 0;
    if (request > sent_) send(more_requests);
    if (must_be_answered(request, wanted) <= answered_.get()) return true;
    link_.hurry();
    if (++failed_tests_ % tests_per_wake != 0) return false;
    link_.wake_peer();
    return give_up_if_lost();
}

requester::status requester::poll() {
    const std::lock_guard guard{lock_};
    advance_gates();
    collect_all();
    give_up_if_lost();
    return {ticket{answered_.get()}, staged_ > 0 || link_.open_request() != nullptr};
}

void requester::check_peer_is_there() {
    const std::lock_guard guard{lock_};
    collect_all();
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
        link_.hurry();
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
    progress_.note_traffic();  // Afterwards, or the agent could tick, find nothing and go back to sleep.
    return true;
}

void requester::open() {
    if (try_open()) [[likely]] {
        return;
    }
    progress_.wait_until([&] { return try_open(); },
                         [&](std::uint64_t round) {
                             if (round > 1) link_.wake_peer();
                             give_up_if_lost();
                         });
}

void requester::send(link::sequel next, const tails& ends) {
    link_.send(staged_, reply_bytes_, next, ends);
    last_operation_ = ++sent_;
    staged_ = 0;
    growing_ = nullptr;
    last_put_.staged = ~std::size_t{0};
    reply_bytes_ = sizeof(verdict);
    if (failure_.load(std::memory_order_relaxed) != nullptr) [[unlikely]] {
        give_up_if_lost();
    }
}

void requester::await_one() {
    bool is_lost = false;
    progress_.wait_until([&] { return is_lost || collect_one(); },
                         [&](std::uint64_t round) {
                             if (round > 1) link_.wake_peer();  // Nobody is polling there.
                             is_lost = give_up_if_lost();
                         });
}

bool requester::collect_one() {
    const std::byte* reply = link_.take_reply();
    if (reply == nullptr) return false;
    const std::uint64_t request = answered_.get() + 1;
    std::vector<delivery>& deliveries = deliveries_of(request);
    if (const auto outcome = load<verdict>(reply); outcome != verdict::done) [[unlikely]] {
        if (outcome == verdict::malformed) {
            die("a peer could not read a request. Run one version of Farside on all ranks.");
        }
        refusal_.store(outcome);
    }
    reply += sizeof(verdict);
    for (const auto& [to, item] : deliveries) {
        if (to.count == 1 && !item.has_hole()) [[likely]] {
            copy_data(pointer_to(to.start), reply, to.block);
        } else {
            combine(kernels.find(reduction::replace, item), to, to.packed_at(address_of(reply)), item);
        }
        reply += to.bytes();
    }
    deliveries.clear();
    answered_.set(request);
    if (request == sent_ && staged_ == 0) settled_.set(true);
    return true;
}

// What was in flight then counts as answered, so that every wait ends.
bool requester::give_up_if_lost() {
    const std::string* cause = link_.failure();
    if (cause == nullptr) return false;
    if (answered_.get() < sent_) failure_.store(cause, std::memory_order_release);
    if (answered_.get() < last_operation_) loss_.store(cause, std::memory_order_release);
    for (std::uint64_t request = answered_.get(); request < sent_;) deliveries_of(++request).clear();
    answered_.set(sent_);
    if (staged_ == 0) settled_.set(true);
    return true;
}

void requester::advance_each_gate() {
    std::erase_if(gates_, [](gate* each) { return each->advance(); });
    has_gates_.set(!gates_.empty());
}

bool requester::tick() noexcept {
    if (settled_.get() && !has_gates_.get()) return false;
    const bool moving = std::exchange(answered_at_last_tick_, answered_.get()) != answered_.get();
    if ((moving && !has_gates_.get()) || !lock_.try_visit()) return true;
    collect_all();
    advance_gates();
    if (staged_ > 0) send(more_requests);
    if (answered_.get() < sent_ && !give_up_if_lost()) link_.wake_peer();
    answered_at_last_tick_ = answered_.get();
    lock_.end_visit();
    return true;
}

}  // namespace farside
