#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "agent/progress.hpp"
#include "agent/protocol.hpp"
#include "transport/transport.hpp"

namespace farside {

// The origin's half of the agent protocol, for one peer. It packs commands into requests, and copies their
// sources at once, so a source may be reused when the call returns. Any thread may call it.
class requester final : unattended_work {
public:
    // The number of a request. Requests complete in order.
    enum class ticket : std::uint64_t {};
    enum class milestone : bool { sent, answered };

    requester(link& line, progress& waiting);

    // These return the request that holds the end of the operation.
    [[gnu::always_inline]] ticket issue_tiny(action what, region_key region, std::uint64_t offset,
                                             std::size_t bytes, const std::byte* source, std::byte* result) {
        const std::lock_guard guard{lock_};
        if (used() >= burst_bytes) [[unlikely]] {
            send(link::sequel::any);
        }
        std::byte* operands = stage(what, region, {offset, bytes});
        if (what.writes()) copy_tiny(operands, source, bytes);
        if (what.code == opcode::compare_swap) copy_tiny(operands + bytes, source + bytes, bytes);
        if (what.fetches()) expect({address_of(result), bytes}, what.item);
        return staged_ticket();
    }
    ticket issue(action what, region_key region, std::uint64_t offset, std::size_t bytes,
                 const std::byte* source, std::byte* result);
    ticket issue(action what, region_key region, cursor& there, std::size_t bytes, cursor& source,
                 cursor& result);

    // Sets one of the region's words, after everything issued so far. Returns false, and does nothing, if
    // all of that is known to be complete.
    bool signal_if_busy(region_key region, std::size_t word, std::uint64_t value);

    // Sends what is staged. The caller is about to wait for it.
    void start_completing();
    // Waits until everything issued is in the target's memory, and all results have arrived. Returns
    // whether there was anything to wait for.
    [[gnu::noinline, gnu::flatten]] bool complete();
    // Both wait for results only. The second also sends whatever else is staged.
    void await_results();
    [[gnu::noinline]] void complete_locally();
    bool test(ticket awaited, milestone wanted);
    [[gnu::noinline, gnu::flatten]] void wait(ticket awaited, milestone wanted = milestone::answered);

    // Whether the latest refusal was for the region, and has not been taken yet.
    bool take_refusal(region_key region) {
        verdict expected = refusal_for(region);
        return refusal_.load(std::memory_order_relaxed) == expected &&
               refusal_.compare_exchange_strong(expected, verdict::done);
    }

private:
    struct delivery {
        delivery(std::uint64_t start, std::size_t block, std::size_t count, std::int64_t stride, element of)
            : addresses{start, block, count, stride}, item{of} {}
        piece addresses;
        element item;
    };

    // A look for the reply that comes too early takes the request's cache line from the target, which then
    // has to fetch it again. So the first look is delayed until about four in five succeed.
    class first_look {
    public:
        int pauses() const { return delay_ / 4; }
        void learn(bool was_answered) {
            delay_ = std::clamp(delay_ + (was_answered ? -1 : 4), 0, 4 * most_pauses);
        }

    private:
        static constexpr int most_pauses = 40;
        int delay_ = 0;
    };

    // Small commands leave in requests of about this size, so that the target works while more are packed.
    static constexpr std::size_t burst_bytes = 2 * kib;

    std::size_t used() const { return staged_ + reply_bytes_; }
    ticket staged_ticket() const { return ticket{sent_ + 1}; }

    // Appends a command, and returns where its source bytes go.
    [[gnu::always_inline]] std::byte* stage(action what, region_key region, const piece& there) {
        if (staged_ == 0) open();
        std::byte* at = open_request_ + staged_;
        const std::size_t header_bytes = command::size_for(there);
        staged_ += header_bytes + padded(what.source_bytes(there.bytes()));
        command::write(at, what, region, there);
        return at + header_bytes;
    }

    [[gnu::always_inline]] void expect(const piece& addresses, element item) {
        reply_bytes_ += addresses.bytes();
        const bool is_plain = addresses.count == 1 && !item.has_hole();
        if (is_plain && growing_ != nullptr && growing_->start + growing_->block == addresses.start) {
            growing_->block += addresses.block;
            return;
        }
        delivery& added = deliveries_of(sent_ + 1).emplace_back(addresses.start, addresses.block,
                                                                addresses.count, addresses.stride, item);
        growing_ = is_plain ? &added.addresses : nullptr;
        last_fetch_ = sent_ + 1;
    }
    std::vector<delivery>& deliveries_of(std::uint64_t request) {
        return deliveries_[request & delivery_mask_];
    }

    [[gnu::noinline]] void open();
    [[gnu::noinline]] void send(link::sequel next);
    bool collect_one();
    void look_late(first_look& look);
    void await_one();
    void finish_through(std::uint64_t request);
    bool tick() noexcept override;

    link& link_;
    progress& progress_;
    visited_lock lock_;
    std::size_t capacity_;
    std::byte* open_request_ = nullptr;
    std::size_t staged_ = 0;
    std::size_t reply_bytes_ = sizeof(verdict);
    std::vector<std::vector<delivery>> deliveries_;  // For each request staged or in flight.
    piece* growing_ = nullptr;  // The open request's last delivery, if the next may be joined to it.
    std::uint64_t delivery_mask_;
    std::uint64_t sent_ = 0;
    std::uint64_t last_fetch_ = 0;
    std::uint32_t failed_tests_ = 0;
    std::array<first_look, 8> first_looks_;  // By the size of the exchange.
    // The agent thread reads these two without the lock, to see whether a visit is needed.
    relaxed<std::uint64_t> answered_;
    relaxed<bool> settled_{true};
    std::uint64_t answered_at_last_tick_ = 0;
    std::atomic<verdict> refusal_{verdict::done};
};

}  // namespace farside
