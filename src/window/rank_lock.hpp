#pragma once

#include <atomic>
#include <cstdint>

#include "window/passing.hpp"
#include "window/words.hpp"

namespace farside {

// Holders leave their ranks plus 1 in the lock's cache line, for the report of a long wait. Sharers may
// displace each other, so some may go unnamed.
class name_plates {
public:
    static constexpr std::size_t exclusive = words::name_plates;  // It counts only while the lock is held so.
    static constexpr std::size_t first_shared = exclusive + 1;
    static constexpr std::size_t shared_count = 4;

    name_plates(std::atomic<std::uint64_t>* owners_words, int user)
        : words_{owners_words}, user_{static_cast<std::uint64_t>(user)} {}

    void put_up(lock_mode mode) const { plate(mode).store(user_ + 1, std::memory_order_relaxed); }
    void take_down(lock_mode mode) const {
        if (mode == lock_mode::shared) plate(mode).store(0, std::memory_order_relaxed);
    }

private:
    std::atomic<std::uint64_t>& plate(lock_mode mode) const {
        return words_[mode == lock_mode::exclusive ? exclusive : first_shared + user_ % shared_count];
    }

    std::atomic<std::uint64_t>* words_;
    std::uint64_t user_;
};

// The lock of one rank's window, in one shared word. Writers queue by ticket. A sharer lets the first of them
// go before it, as far as admits_passers() says, and then keeps the later ones out. Taking it and giving it
// up are full fences; each release pairs with the next acquisition.
class rank_lock {
public:
    class attempt;

    // `user` is the rank on whose behalf it is used.
    rank_lock(std::atomic<std::uint64_t>* owners_words, int user)
        : words_{owners_words}, plates_{owners_words, user} {}

    // Guessing that it is free saves a load, and with it a transfer of the cache line.
    bool try_lock(lock_mode mode) const {
        std::uint64_t idle = 0;
        if (!word().compare_exchange_strong(idle, holder(mode))) return false;
        plates_.put_up(mode);
        return true;
    }
    void unlock(lock_mode mode) const {
        plates_.take_down(mode);
        word().fetch_sub(holder(mode));
    }
    // From exclusive to shared, with no writer in between.
    void downgrade() const {
        plates_.put_up(lock_mode::shared);
        word().fetch_sub(holder(lock_mode::exclusive) - holder(lock_mode::shared));
    }

    // Whether a writer is in the queue, or a sharer waits for the writer that holds it.
    bool is_wanted() const { return is_wanted(word().load()); }
    static bool is_wanted(std::uint64_t word) { return word > exclusive; }
    static bool is_exclusive(std::uint64_t word) { return (word & exclusive) != 0; }
    static std::uint64_t sharers(std::uint64_t word) { return word & (exclusive - 1); }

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
    std::atomic<std::uint64_t>& word() const { return words_[words::lock]; }

    std::atomic<std::uint64_t>* words_;
    name_plates plates_;
};

// One request for it, by a neighbour or by the owner for a remote rank. Once begun it must be seen through.
class rank_lock::attempt {
public:
    attempt(const rank_lock& wanted, lock_mode mode) : lock_{wanted}, mode_{mode} {}

    // Goes as far as it can without waiting, and returns whether the lock is now held.
    bool advance();
    bool shows_in_lock() const { return stage_ != stage::fresh && stage_ != stage::deferring; }

private:
    enum class stage : std::uint8_t { fresh, queued, first_in_queue, deferring, reserved };

    bool advance_writer();
    bool advance_sharer();
    // Zero while no writer waits, and otherwise a value that changes when the first is served.
    std::uint64_t queue_head() const;

    rank_lock lock_;
    lock_mode mode_;
    stage stage_ = stage::fresh;
    std::uint64_t place_ = 0;  // A writer's ticket, or the head of the queue that a sharer defers to.
    std::int64_t wanted_since_ns_ = 0;
};

}  // namespace farside
