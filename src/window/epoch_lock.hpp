#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/backoff.hpp"

namespace farside {

enum class lock_mode : std::uint8_t { shared, exclusive };

// The lock of one rank's window, in one shared word. Waiters are served in order of arrival, so none starves.
// Taking it and giving it up are full fences; each release pairs with the next acquisition.
class epoch_lock {
public:
    explicit epoch_lock(std::atomic<std::uint64_t>* words) : word_{words[0]}, wanted_since_{words[1]} {}

    // Guessing that it is free saves a load, and with it a transfer of the cache line.
    bool try_lock(lock_mode mode) const {
        std::uint64_t idle = 0;
        return word_.compare_exchange_strong(idle, holder(mode));
    }
    // Otherwise: a ticket, and then attempts with it until one succeeds. `is_first` starts out false.
    std::uint64_t take_ticket() const {
        return word_.fetch_add(std::uint64_t{1} << next_shift) >> next_shift;
    }
    bool try_claim(std::uint64_t ticket, lock_mode mode, bool& is_first) const;
    std::uint64_t waiters_before(std::uint64_t ticket) const {
        return (ticket - (word_.load(std::memory_order_relaxed) >> served_shift)) & ticket_mask;
    }
    void unlock(lock_mode mode) const { word_.fetch_sub(holder(mode)); }

    // For lock_all, which passes the queue. The share keeps later writers out at once, and is held as soon as
    // the lock is not exclusive.
    void reserve_share() const { word_.fetch_add(holder(lock_mode::shared)); }
    bool is_exclusive() const { return (word_.load(std::memory_order_acquire) & exclusive) != 0; }

    // How long a share that has waited since `start_ns` lets the first waiter go before it. See shares.hpp.
    static constexpr std::int64_t least_patience_ns = 2'000'000;
    static std::int64_t patience_ns(std::int64_t start_ns, std::int64_t wanted_since_ns) {
        return std::max(least_patience_ns, start_ns - wanted_since_ns);
    }

    // Zero while nobody waits, and otherwise a value that changes when the first waiter is served.
    std::uint64_t queue_head() const {
        const std::uint64_t queue = word_.load(std::memory_order_relaxed) >> served_shift;
        return queue == 0 ? 0 : (queue & ticket_mask) + 1;
    }
    bool is_wanted() const {
        return queue_head() != 0 || (word_.load(std::memory_order_relaxed) & holders) > exclusive;
    }
    std::int64_t wanted_since_ns() const { return static_cast<std::int64_t>(wanted_since_.load()); }

private:
    // From the lowest bit: 23 bits of sharers, the exclusive bit, the ticket being served, the next ticket.
    static constexpr std::uint64_t exclusive = std::uint64_t{1} << 23;
    static constexpr std::uint64_t holders = 2 * exclusive - 1;
    static constexpr unsigned served_shift = 24;
    static constexpr unsigned next_shift = 44;
    static constexpr std::uint64_t ticket_mask = (1 << 20) - 1;

    static constexpr std::uint64_t holder(lock_mode mode) {
        return mode == lock_mode::exclusive ? exclusive : 1;
    }

    std::atomic<std::uint64_t>& word_;
    std::atomic<std::uint64_t>& wanted_since_;
};

// Lets lock_all take one share for the whole window, until the first exclusive lock is asked for and the
// shares of that kind have ended. From then on the word never changes, and costs a read of a cached line.
class blanket_lock {
public:
    explicit blanket_lock(std::atomic<std::uint64_t>* words) : word_{words[0]}, wanted_since_{words[1]} {}

    bool try_share() const;
    void unshare() const { word_.fetch_sub(1); }
    // Pairs with unshare().
    bool is_retired() const { return word_.load(std::memory_order_acquire) == retired; }
    bool is_wanted() const { return word_.load(std::memory_order_relaxed) > retired; }
    // It is retired once the sharers have left.
    void start_retiring() const;
    std::int64_t wanted_since_ns() const { return static_cast<std::int64_t>(wanted_since_.load()); }

private:
    static constexpr std::uint64_t retired = std::uint64_t{1} << 63;

    std::atomic<std::uint64_t>& word_;
    std::atomic<std::uint64_t>& wanted_since_;
};

}  // namespace farside
