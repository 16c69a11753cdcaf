#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "engine/region_set.hpp"
#include "window/passing.hpp"
#include "window/words.hpp"

namespace farside {

// Keeps lock_all and exclusive locks apart, so that lock_all need not visit each rank. A window is in one of
// two phases. In the shared one any number of ranks may be in lock_all, and in the exclusive one any number
// may hold exclusive locks. A rank enters the current phase by a store to a word of its own. Only a change of
// phase reads those of all neighbours.
//
// This is one host's part. On a single host the waiters change the phase, and otherwise its phase_relay does.
class phase_lock {
public:
    class attempt;

    // A host that has no grant from the others is in neither phase.
    using phase = std::optional<lock_mode>;

    // `presence` is the word in which the user counts itself.
    phase_lock(const region_set& regions, std::size_t presence)
        : regions_{&regions},
          leaders_words_{regions[regions.neighbours().front().rank].words},
          presence_{&regions.own().words[presence]} {}

    // For a rank with one caller, which takes an exclusive lock between the first two. That is the full fence
    // that pairs with close(): without both, each could miss the other. The third undoes the first.
    void announce_writer() const { presence_->store(one(lock_mode::exclusive), std::memory_order_release); }
    bool is_open(lock_mode mode) const { return state{word().load()}.is_open(mode); }
    void retract_writer() const {
        // Pairs with the load in is_in(), whose caller then sees what was done under the lock.
        presence_->store(presence_->load(std::memory_order_relaxed) - one(lock_mode::exclusive),
                         std::memory_order_release);
    }

    // Ends a stay, or an attempt that has reserved one. A full fence, as that pairs with close() too.
    void leave(lock_mode mode) const { presence_->fetch_sub(one(mode)); }
    bool is_present(lock_mode mode) const { return count(presence_->load(), mode) > 0; }

    phase current() const { return state{word().load()}.mode(); }
    bool is_closing() const { return state{word().load()}.is_closing(); }
    // Both count those that wait for that phase too. The second includes the hosts below.
    template <class Visit>
    void for_each_rank_in(lock_mode mode, Visit visit) const {
        for (const neighbour& each : regions_->neighbours()) {
            if (is_in(each, mode)) visit(each);
        }
    }
    bool is_anyone_in(lock_mode mode) const;
    // Closes the phase to newcomers, and begins the next if all have left. Returns whether that is current.
    bool try_change_to(phase next) const;
    // Opens a closing phase again. The second does so if its waiters have given up, or been forgotten by the
    // third.
    void reopen() const;
    void reopen_if_unwanted() const;
    void forget_dead_waiters() const;

    std::atomic<std::uint64_t>& leaders_word(std::size_t index) const { return leaders_words_[index]; }
    static std::uint64_t count(std::uint64_t presence, lock_mode mode) {
        return presence / one(mode) % (1ULL << 32);
    }

private:
    // From the lowest bit: the mode plus 1, whether it is closing, 29 bits that count the phases, and a count
    // of those who have entered a closing one.
    struct state {
        static constexpr std::uint64_t closing = 4;
        static constexpr std::uint64_t one_phase = 8;
        static constexpr std::uint64_t one_passer = std::uint64_t{1} << 32;
        static constexpr std::uint64_t code_of(phase mode) {
            return mode ? static_cast<std::uint64_t>(*mode) + 1 : 0;
        }

        phase mode() const {
            return bits % closing == 0 ? phase{} : static_cast<lock_mode>(bits % closing - 1);
        }
        bool is_closing() const { return (bits & closing) != 0; }
        bool is_open(lock_mode wanted) const { return bits % one_phase == code_of(wanted); }
        std::uint64_t number() const { return bits % one_passer / one_phase; }
        std::uint64_t followed_by(phase next) const {
            return (bits / one_phase + 1) * one_phase + code_of(next);
        }

        std::uint64_t bits;
    };

    static constexpr std::uint64_t one(lock_mode mode) {
        return mode == lock_mode::exclusive ? std::uint64_t{1} << 32 : 1;
    }
    std::atomic<std::uint64_t>& word() const { return leaders_words_[words::phase]; }
    bool is_in(const neighbour& who, lock_mode mode) const {
        return count((*regions_)[who.rank].words[words::presence].load(), mode) > 0;
    }
    bool close(state& seen) const;

    const region_set* regions_;
    std::atomic<std::uint64_t>* leaders_words_;
    std::atomic<std::uint64_t>* presence_;
};

// One request to enter a phase. If that phase is closing, it lets the other go first as far as
// admits_passers() says. Then it reserves its stay, so that its phase cannot come and go without it.
class phase_lock::attempt {
public:
    // Deferring is of no use to a rank that is in the phase already.
    enum class manner : bool { defers, passes };

    attempt(const phase_lock& wanted, lock_mode mode, manner at_closure = manner::defers)
        : lock_{wanted}, mode_{mode}, defers_{at_closure == manner::defers} {}

    // Goes as far as it can without waiting, and returns whether the phase has been entered.
    bool advance();
    bool has_reserved() const { return stage_ == stage::reserved; }
    void abandon() const {
        if (has_reserved()) lock_.leave(mode_);
    }

private:
    enum class stage : std::uint8_t { fresh, deferring, reserved };

    phase_lock lock_;
    lock_mode mode_;
    bool defers_;
    stage stage_ = stage::fresh;
    std::uint64_t closing_phase_ = 0;
};

}  // namespace farside
