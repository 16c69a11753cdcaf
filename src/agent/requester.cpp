#include "agent/requester.hpp"

#include <bit>

namespace farside {

requester::requester(link& line, progress& waiting)
    : link_{line},
      progress_{waiting},
      capacity_{line.declared().max_exchange_bytes},
      staging_(capacity_),
      deliveries_(std::bit_ceil(line.declared().max_in_flight + 1)),
      delivery_mask_{deliveries_.size() - 1} {
    link_.connect();
    progress_.watch(*this);
}

requester::ticket requester::issue_long(action what, region_key region, std::uint64_t offset, std::size_t bytes,
                                        const std::byte* source, std::byte* result) {
    return issue(what, region, {offset, bytes}, bytes, {address_of(source), bytes}, {address_of(result), bytes});
}

requester::ticket requester::issue(action what, region_key region, cursor there, std::size_t bytes, cursor source,
                                   cursor result) {
    constexpr std::size_t overhead = sizeof(command) + sizeof(piece::stride) + 7;  // With the padding.
    constexpr std::size_t least_worth_adding = 64;  // Holds the largest element in both directions.
    const kernel copy = kernels.find(reduction::replace, element{});
    const std::size_t element_size = what.item.size();

    const std::lock_guard guard{lock_};
    while (bytes > 0) {
        if (room() < overhead + least_worth_adding) send(link::sequel::any);
        std::size_t limit = (room() - overhead) / (what.writes() && what.fetches() ? 2 : 1);
        limit = bytes <= limit ? bytes : round_down(limit, element_size);
        const piece part = there.take(limit);
        bytes -= part.bytes();
        std::uint64_t packed = address_of(stage(what, region, part));
        if (what.writes()) {
            source.walk(part.bytes(), [&](const piece& from) {
                combine(copy, {packed, from.block, from.count, static_cast<std::int64_t>(from.block)}, from, {});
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
    if (room() < sizeof(command) + sizeof value) send(link::sequel::any);
    store(stage(signal_action, region, {word, sizeof value}), value);
    send(link::sequel::any);
    return true;
}

void requester::start_completing() {
    const std::lock_guard guard{lock_};
    if (staged_ > 0) send(link::sequel::after_reply);
}

void requester::complete() {
    const std::lock_guard guard{lock_};
    finish_through(staged_ > 0 ? sent_ + 1 : sent_);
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
    if (request > sent_ && link_.can_send()) send(link::sequel::any);
    if (request <= (wanted == milestone::sent ? sent_ : answered_.get())) return true;
    if (++failed_tests_ % tests_per_wake == 0) link_.wake_peer();
    return false;
}

void requester::finish_through(std::uint64_t request) {
    if (request > sent_) send(link::sequel::after_reply);
    while (answered_.get() < request) await(answered_.get() + 1);
}

void requester::send(link::sequel next) {
    while (!link_.can_send()) await(answered_.get() + 1);
    link_.send({staging_.data(), staged_}, reply_bytes_, next);
    ++sent_;
    staged_ = 0;
    reply_bytes_ = sizeof(verdict);
}

void requester::await(std::uint64_t request) {
    progress_.wait_until([&] { return answered_.get() >= request || collect_one(); },
                         [&](std::uint64_t round) {
                             if (round > 1) link_.wake_peer();  // Nobody is polling there.
                         });
}

bool requester::collect_one() {
    const std::byte* reply = link_.take_reply();
    if (reply == nullptr) return false;
    const std::uint64_t request = answered_.get() + 1;
    std::vector<delivery>& deliveries = deliveries_of(request);
    if (load<verdict>(reply) != verdict::done) [[unlikely]] refused_.store(true);
    reply += sizeof(verdict);
    for (const auto& [to, item] : deliveries) {
        if (to.count == 1 && !item.is_pair()) [[likely]] {
            copy_bytes(pointer_to(to.start), reply, to.block);
        } else {
            combine(kernels.find(reduction::replace, item), to,
                    {address_of(reply), to.block, to.count, static_cast<std::int64_t>(to.block)}, item);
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
    if (staged_ > 0 && link_.can_send()) send(link::sequel::any);
    if (answered_.get() < sent_) link_.wake_peer();
    lock_.end_visit();
    return true;
}

}  // namespace farside
