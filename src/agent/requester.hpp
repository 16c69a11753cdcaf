#pragma once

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

    // Both return the request that holds the end of the operation.
    ticket issue(action what, region_key region, std::uint64_t offset, std::size_t bytes, const std::byte* source,
                 std::byte* result) {
        if (bytes > tiny_copy_limit) return issue_long(what, region, offset, bytes, source, result);
        const std::lock_guard guard{lock_};
        const std::size_t source_bytes = what.source_bytes(bytes);
        if (room() < sizeof(command) + padded(source_bytes) + bytes) [[unlikely]] send(link::sequel::any);
        copy_bytes(stage(what, region, {offset, bytes}), source, source_bytes);
        if (what.fetches()) expect({address_of(result), bytes}, what.item);
        return staged_ticket();
    }
    ticket issue(action what, region_key region, cursor there, std::size_t bytes, cursor source, cursor result);

    // Sets one of the region's words, after everything issued so far. Returns false, and does nothing, if
    // all of that is known to be complete.
    bool signal_if_busy(region_key region, std::size_t word, std::uint64_t value);

    // Sends what is staged. The caller is about to wait for it.
    void start_completing();
    // Waits until everything issued is in the target's memory, and all results have arrived.
    void complete();
    // Both wait for results only. The second also sends whatever else is staged.
    void await_results();
    void complete_locally();
    bool test(ticket awaited, milestone wanted);
    void wait(ticket awaited, milestone wanted = milestone::answered);

    // Whether the target has refused a command since the last call.
    bool take_refusal() { return refused_.load(std::memory_order_relaxed) && refused_.exchange(false); }

private:
    struct delivery {
        piece addresses;
        element item;
    };

    std::size_t room() const { return capacity_ - staged_ - reply_bytes_; }
    ticket staged_ticket() const { return ticket{sent_ + 1}; }

    // Appends a command, and returns where its source bytes go.
    std::byte* stage(action what, region_key region, const piece& there) {
        if (settled_.get()) {
            settled_.set(false);
            progress_.note_traffic();
        }
        std::byte* at = &staging_[staged_];
        store(at + offsetof(command, what), what);
        store(at + offsetof(command, region), region);
        store(at + offsetof(command, offset), there.start);
        store(at + offsetof(command, block), static_cast<std::uint32_t>(there.block));
        store(at + offsetof(command, count), static_cast<std::uint32_t>(there.count));
        std::size_t header_bytes = sizeof(command);
        if (there.count > 1) {
            store(at + header_bytes, there.stride);
            header_bytes += sizeof there.stride;
        }
        staged_ += header_bytes + padded(what.source_bytes(there.bytes()));
        return at + header_bytes;
    }

    void expect(const piece& addresses, element item) {
        deliveries_of(sent_ + 1).push_back({addresses, item});
        reply_bytes_ += addresses.bytes();
        last_fetch_ = sent_ + 1;
    }
    std::vector<delivery>& deliveries_of(std::uint64_t request) { return deliveries_[request & delivery_mask_]; }

    ticket issue_long(action what, region_key region, std::uint64_t offset, std::size_t bytes,
                      const std::byte* source, std::byte* result);
    void send(link::sequel next);
    bool collect_one();
    void await(std::uint64_t request);
    void finish_through(std::uint64_t request);
    bool tick() noexcept override;

    link& link_;
    progress& progress_;
    visited_lock lock_;
    std::size_t capacity_;
    std::vector<std::byte> staging_;
    std::size_t staged_ = 0;
    std::size_t reply_bytes_ = sizeof(verdict);
    std::vector<std::vector<delivery>> deliveries_;  // For each request staged or in flight.
    std::uint64_t delivery_mask_;
    std::uint64_t sent_ = 0;
    std::uint64_t last_fetch_ = 0;
    std::uint32_t failed_tests_ = 0;
    // The agent thread reads these two without the lock, to see whether a visit is needed.
    relaxed<std::uint64_t> answered_;
    relaxed<bool> settled_{true};
    std::uint64_t answered_at_last_tick_ = 0;
    std::atomic<bool> refused_{false};
};

}  // namespace farside
