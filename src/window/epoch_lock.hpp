#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/backoff.hpp"

namespace farside {

enum class lock_mode : std::uint8_t { shared, exclusive };

// The rest of a lock's cache line, where holders leave their ranks plus 1 for the report of a long wait.
// Sharers may displace each other, so some may go unnamed.
class name_plates {
public:
    static constexpr std::size_t exclusive = 2;  // It counts only while the lock is held that way.
    static constexpr std::size_t first_shared = 3;
    static constexpr std::size_t shared_count = 4;

    name_plates(std::atomic<std::uint64_t>* line, int user)
        : line_{line}, user_{static_cast<std::uint64_t>(user)} {}

    void put_up(lock_mode mode) const { plate(mode).store(user_ + 1, std::memory_order_relaxed); }
    void take_down(lock_mode mode) const {
        if (mode == lock_mode::shared) plate(mode).store(0, std::memory_order_relaxed);
    }

private:
    std::atomic<std::uint64_t>& plate(lock_mode mode) const {
        return line_[mode == lock_mode::exclusive ? exclusive : first_shared + user_ % shared_count];
    }

    std::atomic<std::uint64_t>* line_;
    std::uint64_t user_;
};

// The lock of one rank's window, in one shared word. Waiters are served in order of arrival, so none starves.
// Taking it and giving it up are full fences; each release pairs with the next acquisition.
class epoch_lock {
public:
    // `user` is the rank on whose behalf it is used.
    epoch_lock(std::atomic<std::uint64_t>* words, int user)
        : word_{words[0]}, wanted_since_{words[1]}, plates_{words, user} {}

    // Guessing that it is free saves a load, and with it a transfer of the cache line.
    bool try_lock(lock_mode mode) const {
        std::uint64_t idle = 0;
        if (!word_.compare_exchange_strong(idle, holder(mode))) return false;
        return plates_.put_up(mode), true;
    }
    // Otherwise: a ticket, and then attempts with it until one succeeds. `is_first` starts out false.
    std::uint64_t take_ticket() const {
        return word_.fetch_add(std::uint64_t{1} << next_shift) >> next_shift;
    }
    bool try_claim(std::uint64_t ticket, lock_mode mode, bool& is_first) const;
    std::uint64_t waiters_before(std::uint64_t ticket) const {
        return (ticket - (word_.load(std::memory_order_relaxed) >> served_shift)) & ticket_mask;
    }
    void unlock(lock_mode mode) const {
        plates_.take_down(mode);
        word_.fetch_sub(holder(mode));
    }

    // For lock_all, which passes the queue. The share keeps later writers out at once, and is held as soon as
    // the lock is not exclusive.
    void reserve_share() const {
        word_.fetch_add(holder(lock_mode::shared));
        plates_.put_up(lock_mode::shared);
    }
    bool is_exclusive() const { return is_exclusive(word_.load(std::memory_order_acquire)); }
    static bool is_exclusive(std::uint64_t word) { return (word & exclusive) != 0; }
    static std::uint64_t sharers(std::uint64_t word) { return word & (exclusive - 1); }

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
    name_plates plates_;
};

// Lets lock_all take one share for the whole window, until the first exclusive lock is asked for and the
// shares of that kind have ended. From then on the word never changes, and costs a read of a cached line.
class blanket_lock {
public:
    blanket_lock(std::atomic<std::uint64_t>* words, int user)
        : word_{words[0]}, wanted_since_{words[1]}, plates_{words, user} {}

    bool try_share() const;
    void unshare() const {
        plates_.take_down(lock_mode::shared);
        word_.fetch_sub(1);
    }
    static std::uint64_t sharers(std::uint64_t word) { return word & ~retired; }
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
    name_plates plates_;
};

}  // namespace farside
