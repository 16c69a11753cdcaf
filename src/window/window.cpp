#include "window/window.hpp"

#include "window/words.hpp"

namespace farside {

window::window(std::shared_ptr<group> members, collectives& together, region_request request)
    : after_loads_{callers_are_concurrent.get() ? activity::stores : activity::loads},
      states_{std::make_unique<rank_state[]>(static_cast<std::size_t>(together.size()))},
      regions_{std::move(members), together, std::move(request), words::count(together.size())},
      progress_{runtime::get().waiting()} {}

void window::enter(epoch kind) {
    epoch_ = kind;
    in_epoch_.set(kind != epoch::none);
    open_to_all_.set(kind == epoch::fence || kind == epoch::lock_all);
}

// A fence opens an epoch only if transfers follow, so any other epoch may take its place.
void window::check_no_access_epoch() const {
    switch (epoch_) {
        case epoch::start: fail(errc::epoch, "the epoch of MPI_Win_start is open. Call MPI_Win_complete first.");
        case epoch::lock: fail(errc::epoch, "{} locks are held. Call MPI_Win_unlock first.", locks_held_);
        case epoch::lock_all:
            fail(errc::epoch, "the epoch of MPI_Win_lock_all is open. Call MPI_Win_unlock_all first.");
        default: return;
    }
}

void window::check_in_epoch() const {
    if (!in_epoch_.get()) {
        fail(errc::epoch, "no access epoch is open. Open one first with MPI_Win_lock or MPI_Win_lock_all.");
    }
}

void window::fail_rank(int rank) const {
    fail(errc::rank, "there is no rank {}. Use a rank from 0 to {}, or MPI_PROC_NULL.", rank, size() - 1);
}

void window::fail_closed(int rank) const {
    check_rank(rank);
    fail(errc::epoch,
         "no access epoch is open for rank {}. Open one first with MPI_Win_lock, MPI_Win_lock_all, "
         "MPI_Win_start or MPI_Win_fence.",
         rank);
}

// All targets work at once, and only then are they waited for.
void window::complete_requests() {
    regions_.for_each_requester([](requester& requests) { requests.start_completing(); });
    regions_.for_each_requester([](requester& requests) { requests.complete(); });
}

void window::complete_requests_locally() {
    // With threads, another's flush could see it cleared and return before its own results are in.
    if (!callers_are_concurrent.get()) has_staged_.set(false);
    regions_.for_each_requester([](requester& requests) { requests.complete_locally(); });
}

void window::check_refusals(requester* requests) const {
    if (requests != nullptr && requests->take_refusal()) [[unlikely]] {
        fail(errc::range, "a target detached memory while an operation on it was in flight. Complete it first.");
    }
}

void window::check_refusals() const {
    regions_.for_each_requester([&](requester& requests) { check_refusals(&requests); });
}

void window::pass_time() {
    if (!progress::count_down()) progress_.pass_time();
    if (regions_.uses_requests()) progress_.serve();
}

}  // namespace farside
