// Fence, post/start/complete/wait, and the barrier that ends a window.
#include "window/window.hpp"

namespace farside {
namespace {

// What a barrier's word holds. The failure of any rank spreads to all with the barrier itself.
struct barrier_signal {
    std::uint32_t number;
    std::uint32_t failure;  // The error's code, and above it the rank; zero if there is none.

    static constexpr unsigned rank_shift = 8;
};

}  // namespace

// A dissemination barrier: in round r, each rank signals the one 2^r further on.
void window::barrier(const std::optional<error>& failure) {
    const auto own_rank = static_cast<std::uint32_t>(regions_.rank());
    barrier_signal known{static_cast<std::uint32_t>(++barriers_), 0};
    if (failure)
        known.failure = own_rank << barrier_signal::rank_shift | static_cast<std::uint32_t>(failure->code());

    // Both pair with the fences of execute(), for the caller's loads and stores in its own window.
    farside::fence(std::memory_order_release);
    for (std::size_t round = 0; round < words::barrier_rounds(size()); ++round) {
        const std::size_t word = words::barrier(round, barriers_);
        const int next = regions_.rank() + (1 << round);
        regions_.signal(next < size() ? next : next - size(), word, std::bit_cast<std::uint64_t>(known));
        barrier_signal heard{};
        progress_.wait_until([&] {
            // Pairs with the release in region_set::signal(), or in the executor.
            heard = std::bit_cast<barrier_signal>(regions_.own().words[word].load(std::memory_order_acquire));
            return heard.number == known.number;
        });
        known.failure = std::max(known.failure, heard.failure);
    }
    farside::fence(std::memory_order_acquire);

    if (known.failure != 0) [[unlikely]] {
        fail_together(failure, static_cast<errc>(known.failure % (1 << barrier_signal::rank_shift)),
                      static_cast<int>(known.failure >> barrier_signal::rank_shift));
    }
}

void window::check_no_open_epoch() const {
    const std::lock_guard guard{epoch_guard_};
    check_no_access_epoch();
    if (is_exposed_) fail(errc::epoch, "the epoch of MPI_Win_post is open. Call MPI_Win_wait first.");
}

void window::fence(bool opens_epoch, const std::optional<error>& failure) {
    if (size() == 2) {
        // The signal follows the data to the only other rank, and so does anything later. With more ranks,
        // a third could get past the barrier and overtake it.
        regions_.for_each_requester([](requester& requests) { requests.await_results(); });
    } else {
        complete_requests();
    }
    barrier(failure);
    {
        const std::lock_guard guard{epoch_guard_};
        enter(opens_epoch ? epoch::fence : epoch::none);
    }
    check_refusals();
}

void window::close(const std::optional<error>& failure) {
    complete_requests();
    barrier(failure);
}

void window::post(const std::vector<int>& origins) {
    const std::lock_guard guard{epoch_guard_};
    if (is_exposed_) fail(errc::epoch, "the window is already posted. Call MPI_Win_wait first.");
    is_exposed_ = true;
    awaited_ = origins;
    farside::fence(std::memory_order_release);  // Pairs with the acquire in execute().
    const std::size_t word = words::posts_of(regions_.rank(), size());
    for (const int origin : awaited_) {
        // Pairs with the acquire in start().
        regions_[origin].words[word].store(++state_of(origin).posts, std::memory_order_release);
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
        const std::atomic<std::uint64_t>& posts = regions_.own().words[words::posts_of(rank, size())];
        progress_.wait_until([&] { return posts.load(std::memory_order_acquire) >= state.starts; });
    }
}

void window::complete() {
    {
        const std::lock_guard guard{epoch_guard_};
        if (epoch_ != epoch::start)
            fail(errc::epoch, "no epoch of MPI_Win_start is open. Call MPI_Win_start first.");
        enter(epoch::none);
    }
    const std::size_t word = words::completes_of(regions_.rank(), size());
    for (const int rank : started_) {
        state_of(rank).access.set(access::closed);
        regions_.signal(rank, word, state_of(rank).starts);
    }
    for (const int rank : started_) {
        if (requester* requests = regions_.requests_to(rank)) requests->await_results();
    }
    for (const int rank : started_) check_refusals(regions_.requests_to(rank));
}

bool window::all_have_completed() {
    const std::lock_guard guard{epoch_guard_};
    if (!is_exposed_) fail(errc::epoch, "the window is not posted. Call MPI_Win_post first.");
    for (; !awaited_.empty(); awaited_.pop_back()) {
        const int origin = awaited_.back();
        // Pairs with the release in region_set::signal(), or in the executor.
        const std::uint64_t completes =
            regions_.own().words[words::completes_of(origin, size())].load(std::memory_order_acquire);
        if (completes < state_of(origin).posts) return false;
    }
    is_exposed_ = false;
    farside::fence(std::memory_order_acquire);  // Pairs with the release in execute().
    return true;
}

void window::wait() {
    progress_.wait_until([&] { return all_have_completed(); });
}

bool window::test() {
    pass_time();
    return all_have_completed();
}

}  // namespace farside
