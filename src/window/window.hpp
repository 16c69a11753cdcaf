#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/region_set.hpp"
#include "window/epoch_lock.hpp"

namespace farside {

// Regions, and the epochs that say when they may be used. A call that throws has changed nothing.
class window {
public:
    window(std::shared_ptr<group> members, collectives& together, region_request request);

    region_set& regions() { return regions_; }
    const region_set& regions() const { return regions_; }
    int size() const { return regions_.size(); }
    void check_rank(int rank) const {
        if (!has_rank(rank)) [[unlikely]] fail_rank(rank);
    }

    // Transfers (window.cpp).

    // Null unless the rank exists and an epoch to it is open.
    [[gnu::always_inline]] const target* open_target(int rank) const {
        return has_rank(rank) && (open_to_all_.get() || state_of(rank).access.get() != access::closed)
                   ? &regions_[rank]
                   : nullptr;
    }
    const target& checked_target(int rank) const {
        const target* found = open_target(rank);
        if (found == nullptr) [[unlikely]] fail_closed(rank);
        return *found;
    }

    // Every transfer is reported to one of these two, once it has been made.
    [[gnu::always_inline]] void note_inline(action what) {
        if (what.writes()) {
            since_flush_.set(activity::stores);
        } else if (since_flush_.get() == activity::none) {
            since_flush_.set(after_loads_);
        }
    }
    void note(int rank, action what, const pending& operation) {
        if (operation.via == nullptr) return note_inline(what);
        regions_.note(rank, operation);
        note_inline(get_action);  // The target's core does the stores.
        has_staged_.set(true);
    }

    // Passive target (passive.cpp). An unchecked lock opens an epoch without taking the lock.

    void lock(int rank, lock_mode mode, bool unchecked);
    void unlock(int rank);
    void lock_all(bool unchecked);
    void unlock_all();
    void flush(int rank);
    void flush_all();
    void flush_local(int rank);
    void flush_local_all();
    void sync();

    // These do the whole call if no request is involved, and otherwise nothing.
    [[gnu::always_inline]] bool try_flush(int rank) { return has_rank(rank) && try_flush_all(); }
    [[gnu::always_inline]] bool try_flush_all() {
        if (regions_.uses_requests() || !in_epoch_.get() || !progress::count_down()) return false;
        publish_stores();
        return true;
    }
    [[gnu::always_inline]] bool try_flush_local(int rank) { return has_rank(rank) && try_flush_local_all(); }
    [[gnu::always_inline]] bool try_flush_local_all() {
        return !has_staged_.get() && in_epoch_.get() && progress::count_down();
    }

    // Active target (active.cpp). The collective calls take this rank's failure, so that all ranks throw.

    void check_no_open_epoch() const;  // Other than a fence's. Both collective calls need this.
    void fence(bool opens_epoch, const std::optional<error>& failure);
    void post(std::vector<int>& origins);  // Both take the vector's contents.
    void start(std::vector<int>& targets);
    void complete();
    void wait();
    bool test();

    // Once it returns, the window may be destroyed.
    void close(const std::optional<error>& failure);

private:
    enum class epoch : std::uint8_t { none, fence, start, lock, lock_all };
    enum class access : std::uint8_t { closed, unchecked, shared, exclusive, started };
    enum class shares : std::uint8_t { none, blanket, each_rank };
    enum class activity : std::uint8_t { none, loads, stores };

    struct rank_state {
        relaxed<window::access> access;
        std::uint64_t posts = 0;   // Made to it.
        std::uint64_t starts = 0;  // Made at it.
    };

    bool has_rank(int rank) const { return static_cast<unsigned>(rank) < static_cast<unsigned>(size()); }
    rank_state& state_of(int rank) const { return states_[static_cast<std::size_t>(rank)]; }
    epoch_lock lock_of(int rank) const;
    blanket_lock blanket() const;

    // A store may wait in this core's buffer while later loads go ahead, so G1 takes a full fence. It pairs
    // with the flush or sync of a rank that stores the other way; without both, each could read old data.
    // Loads alone leave nothing to wait for. With no operation at all, the program wants the fence itself.
    [[gnu::always_inline]] void publish_stores() {
        const bool only_loads = since_flush_.get() == activity::loads;
        since_flush_.set(activity::none);
        if (only_loads) return farside::fence(std::memory_order_acq_rel);
        farside::fence(std::memory_order_seq_cst);
    }

    void enter(epoch kind);
    void check_no_access_epoch() const;
    void check_in_epoch() const;
    [[noreturn]] void fail_rank(int rank) const;
    [[noreturn]] void fail_closed(int rank) const;

    void share_each_rank();
    void complete_requests();
    void complete_requests_locally();
    void check_refusals(requester* requests) const;
    void check_refusals() const;
    void pass_time();
    void barrier(const std::optional<error>& failure);
    bool all_have_completed();

    relaxed<bool> open_to_all_;
    relaxed<bool> in_epoch_;
    relaxed<bool> has_staged_;
    relaxed<activity> since_flush_;
    // Threads could lose each other's updates of since_flush_, so for them every flush fences.
    activity after_loads_;
    std::unique_ptr<rank_state[]> states_;
    region_set regions_;
    progress& progress_;

    mutable caller_lock epoch_guard_;
    epoch epoch_ = epoch::none;
    shares shares_ = shares::none;
    int locks_held_ = 0;
    std::uint64_t barriers_ = 0;
    std::vector<int> started_;
    bool is_exposed_ = false;
    std::vector<int> awaited_;  // Origins of the exposure epoch that have yet to complete.
};

}  // namespace farside
