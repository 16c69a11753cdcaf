// Fence, post/start/complete/wait, and the end of a window.
#include "window/lock_waits.hpp"
#include "window/window.hpp"
#include "window/word_service.hpp"

namespace farside {

void window::check_no_open_epoch() const {
    const std::lock_guard guard{epoch_guard_};
    if (epoch_ != epoch::fence) check_no_access_epoch();
    if (is_exposed_) fail(errc::epoch, "the epoch of MPI_Win_post is open. Call MPI_Win_wait first.");
}

// A rank that waits for the end of this one's epoch would never reach the barrier. Then only this rank fails,
// and has to close the epoch and call again.
void window::check_can_tell_others(const error& failure) {
    const auto own_number = static_cast<std::uint64_t>(regions_.rank()) + 1;
    const auto blocks_another = [&] {
        for (int rank = 0; rank < size(); ++rank) {
            const access held = state_of(rank).access.get();
            if (held == access::started && read_word(regions_, rank, words::awaited) == own_number) {
                return true;
            }
            if ((held == access::shared || held == access::exclusive) &&
                locks_.is_wanted(rank, mode_of(held))) {
                return true;
            }
        }
        return holds_lock_all_ && locks_.is_lock_all_wanted();
    };
    if (epoch_ > epoch::fence && !barrier_.await_the_others(blocks_another)) throw error{failure};
}

// A target must not be told that the epoch is over if some of its data has been lost.
void window::prepare_to_signal(std::optional<error>& failure) {
    std::optional<error> loss;
    regions_.for_each_remote([&](network_region& each) { attempt(loss, [&] { each.prepare_to_signal(); }); });
    if (loss) failure = loss;
}

void window::fence(bool opens_epoch, std::optional<error> failure) {
    if (failure) [[unlikely]] {
        check_can_tell_others(*failure);
    }
    // With two ranks the signal follows the data, and the reply overlaps the wait. With more, a third rank
    // could get past the barrier before the data has landed.
    if (size() > 2) regions_.complete();
    if (!is_on_one_host_) prepare_to_signal(failure);
    barrier_.pass(std::move(failure));
    regions_.complete();
    {
        const std::lock_guard guard{epoch_guard_};
        enter(opens_epoch ? epoch::fence : epoch::none);
        since_flush_.set(activity::none);
    }
    pass_time(true);
    regions_.check();
}

bool window::synchronize(std::optional<error> failure, bool flag) {
    if (failure) check_can_tell_others(*failure);
    regions_.complete();
    if (!is_on_one_host_) prepare_to_signal(failure);
    return barrier_.pass(std::move(failure), flag);
}

void window::post(const std::vector<int>& origins) {
    const std::lock_guard guard{epoch_guard_};
    if (is_exposed_) fail(errc::epoch, "the window is already posted. Call MPI_Win_wait first.");
    for (const int origin : origins) regions_.reach(origin);
    is_exposed_ = true;
    awaited_ = origins;
    exposure_wait_ = {};
    farside::fence(std::memory_order_release);  // Pairs with the acquire in execute().
    const std::size_t word = words::posts_of(regions_.rank(), size());
    for (const int origin : awaited_) {
        const std::uint64_t posts = ++state_of(origin).posts;
        if (regions_[origin].is_remote()) {
            regions_.signal(origin, word, posts, requester::then::goes_on);
        } else {
            regions_[origin].words[word].store(
                posts, std::memory_order_release);  // Pairs with the acquire in start().
        }
    }
}

void window::start(const std::vector<int>& targets) {
    {
        const std::lock_guard guard{epoch_guard_};
        check_no_access_epoch();
        enter(epoch::start);
        started_ = targets;
    }
    for (const int rank : started_) {
        rank_state& state = state_of(rank);
        state.access.set(access::started);
        ++state.starts;
    }
    for (const int rank : started_) {
        const std::atomic<std::uint64_t>& posts = regions_.own().words[words::posts_of(rank, size())];
        regions_.members().await(rank, "{} to call MPI_Win_post", [&] {
            return posts.load(std::memory_order_acquire) == state_of(rank).starts;
        });
    }
}

void window::complete() {
    {
        const std::lock_guard guard{epoch_guard_};
        if (epoch_ != epoch::start) {
            fail(errc::epoch, "no epoch of MPI_Win_start is open. Call MPI_Win_start first.");
        }
        enter(epoch::none);
    }
    const std::size_t word = words::completes_of(regions_.rank(), size());
    std::optional<error> first_loss;
    for (const int rank : started_) {
        state_of(rank).access.set(access::closed);
        try {
            if (regions_[rank].is_remote()) regions_.reach(rank).remote->prepare_to_signal();
            regions_.signal(rank, word, state_of(rank).starts, requester::then::goes_on);
        } catch (const error& loss) {
            if (!first_loss) first_loss = loss;  // The other targets are still waiting.
            if (regions_[rank].unit() != 0) regions_.signal_loss(rank, word, words::lost);
        }
    }
    for (const int rank : started_) regions_[rank].await_results();
    pass_time(true);
    if (first_loss) throw error{*first_loss};
    for (const int rank : started_) regions_[rank].check();
}

bool window::all_have_completed() {
    const std::lock_guard guard{epoch_guard_};
    if (!is_exposed_) fail(errc::epoch, "the window is not posted. Call MPI_Win_post first.");
    std::atomic<std::uint64_t>& stuck_on = regions_.own().words[words::awaited];
    for (; !awaited_.empty(); awaited_.pop_back()) {
        const int origin = awaited_.back();
        // Pairs with the release in region_set::signal(), or in the executor.
        const std::uint64_t completes =
            regions_.own().words[words::completes_of(origin, size())].load(std::memory_order_acquire);
        if (completes == words::lost) fail_lost_by(origin);
        if (completes != state_of(origin).posts) {
            stuck_on.store(static_cast<std::uint64_t>(origin) + 1, std::memory_order_relaxed);
            return false;
        }
    }
    stuck_on.store(0, std::memory_order_relaxed);
    is_exposed_ = false;
    farside::fence(std::memory_order_acquire);  // Pairs with the release in execute().
    return true;
}

int window::awaited_origin() const {
    return static_cast<int>(regions_.own().words[words::awaited].load(std::memory_order_relaxed)) - 1;
}

void window::check_awaited_origin() {
    const int origin = awaited_origin();
    if (origin >= 0 && exposure_wait_.check_is_due()) regions_.members().check_is_there(origin);
}

void window::wait() {
    progress_.wait_until([&] { return all_have_completed(); },
                         [&](std::uint64_t /*round*/) { check_awaited_origin(); },
                         [&] {
                             return hold_up{"{} to call MPI_Win_complete", awaited_origin()};
                         });
    pass_time(true);
}

bool window::test() {
    pass_time();
    if (all_have_completed()) return true;
    check_awaited_origin();
    return false;
}

}  // namespace farside
