#include "agent/requester.hpp"

#include <bit>

namespace farside {

requester::requester(link& line, progress& waiting)
    : link_{line},
      progress_{waiting},
      capacity_{line.declared().max_exchange_bytes},
      deliveries_(std::bit_ceil(line.declared().max_in_flight + 1)),
      delivery_mask_{deliveries_.size() - 1} {
    link_.connect();
    progress_.watch(*this);
}

requester::ticket requester::issue(action what, region_key region, std::uint64_t offset, std::size_t bytes,
                                   const std::byte* source, std::byte* result) {
    if (bytes <= tiny_copy_limit) return issue_tiny(what, region, offset, bytes, source, result);
    if (burst_bytes + command::max_size + 2 * padded(bytes) <= capacity_) {
        const std::lock_guard guard{lock_};
        if (used() >= burst_bytes) send(link::sequel::any);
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
    const kernel copy = kernels.find(reduction::replace, element{});
    const std::size_t directions = what.writes() && what.fetches() ? 2 : 1;
    // Several requests let the two sides copy at the same time, and large ones cost less for each byte.
    const std::size_t request_goal =
        std::min(capacity_, std::max(bytes * directions / 4, 8 * kib) + 4 * cache_line);

    const std::lock_guard guard{lock_};
    while (bytes > 0) {
        if (used() + overhead + least_worth_adding > request_goal) send(link::sequel::any);
        std::size_t limit = (request_goal - used() - overhead) >> (directions - 1);
        limit = bytes <= limit ? bytes : round_down(limit, what.item.size());
        const piece part = there.take(limit);
        bytes -= part.bytes();
        std::byte* packed = stage(what, region, part);
        if (what.writes()) {
            source.walk(part.bytes(), [&](const piece& from) {
                if (from.count == 1) {
                    copy_to_cold(packed, pointer_to(from.start), from.block);
                } else {
                    combine(copy, from.packed_at(address_of(packed)), from, {});
                }
                packed += from.bytes();
            });
        }
        if (what.fetches()) result.walk(part.bytes(), [&](const piece& to) { expect(to, what.item); });
    }
    return staged_ticket();
}

bool requester::signal_if_busy(region_key region, std::size_t word, std::uint64_t value) {
    const std::lock_guard guard{lock_};
    if (staged_ == 0) {
        while (collect_one()) {
        }
        if (answered_.get() == sent_) return false;
    }
    if (used() >= burst_bytes) send(link::sequel::any);
    store(stage(signal_action, region, {word, sizeof value}), value);
    send(link::sequel::after_reply);
    return true;
}

void requester::start_completing() {
    const std::lock_guard guard{lock_};
    if (staged_ > 0) send(link::sequel::after_reply);
}

bool requester::complete() {
    const std::lock_guard guard{lock_};
    const std::uint64_t last = staged_ > 0 ? sent_ + 1 : sent_;
    if (answered_.get() == last) return false;
    finish_through(last);
    return true;
}

void requester::await_results() {
    const std::lock_guard guard{lock_};
    finish_through(last_fetch_);
}

void requester::complete_locally() {
    const std::lock_guard guard{lock_};
    finish_through(last_fetch_);
    if (staged_ > 0) send(link::sequel::any);
}

void requester::wait(ticket awaited, milestone wanted) {
    const auto request = static_cast<std::uint64_t>(awaited);
    const std::lock_guard guard{lock_};
    if (wanted == milestone::answered) finish_through(request);
    if (request > sent_) send(link::sequel::any);
}

bool requester::test(ticket awaited, milestone wanted) {
    constexpr std::uint32_t tests_per_wake = 64;
    const auto request = static_cast<std::uint64_t>(awaited);
    const std::lock_guard guard{lock_};
    while (answered_.get() < request && collect_one()) failed_tests_ = 0;
    if (request > sent_) send(link::sequel::any);
    if (request <= (wanted == milestone::sent ? sent_ : answered_.get())) return true;
    if (++failed_tests_ % tests_per_wake == 0) link_.wake_peer();
    return false;
}

void requester::finish_through(std::uint64_t request) {
    if (request > sent_) {
        const std::size_t further_lines = used() / cache_line;
        const bool is_alone = answered_.get() == sent_;
        send(link::sequel::after_reply);
        if (further_lines == 0) {  // The target holds the line so briefly that learning only overshoots.
            cpu_relax();
            cpu_relax();
        } else if (is_alone) {
            look_late(
                first_looks_[std::min<std::size_t>(std::bit_width(further_lines), first_looks_.size()) - 1]);
        }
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

void requester::open() {
    while ((open_request_ = link_.open_request()) == nullptr) await_one();
    settled_.set(false);
    progress_.note_traffic();  // Afterwards, or the agent could tick, find nothing and go back to sleep.
}

void requester::send(link::sequel next) {
    link_.send(staged_, reply_bytes_, next);
    ++sent_;
    staged_ = 0;
    growing_ = nullptr;
    reply_bytes_ = sizeof(verdict);
}

void requester::await_one() {
    progress_.wait_until([&] { return collect_one(); },
                         [&](std::uint64_t round) {
                             if (round > 1) link_.wake_peer();  // Nobody is polling there.
                         });
}

bool requester::collect_one() {
    const std::byte* reply = link_.take_reply();
    if (reply == nullptr) return false;
    const std::uint64_t request = answered_.get() + 1;
    std::vector<delivery>& deliveries = deliveries_of(request);
    if (const auto outcome = load<verdict>(reply); outcome != verdict::done) [[unlikely]] {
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

bool requester::tick() noexcept {
    if (settled_.get()) return false;
    const bool moving = std::exchange(answered_at_last_tick_, answered_.get()) != answered_.get();
    if (moving || !lock_.try_visit()) return true;
    while (collect_one()) {
    }
    if (staged_ > 0) send(link::sequel::any);
    if (answered_.get() < sent_) link_.wake_peer();
    lock_.end_visit();
    return true;
}

}  // namespace farside
