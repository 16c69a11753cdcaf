#include "window/window.hpp"

#include "window/word_service.hpp"

namespace farside {

window::window(const std::shared_ptr<directory>& others, region_request request)
    : after_loads_{callers_are_concurrent.get() ? activity::stores : activity::loads},
      states_{static_cast<std::size_t>(others->members().size())},
      lock_mail_{others->members()},
      regions_{others, std::move(request), {words::count(others->members().size()), serve_words}},
      progress_{runtime::get().waiting()} {}

window::~window() {
    regions_.for_each_requested([](const target& each) { each.forget_refusals(); });
}

void window::fail_in_epoch() const {
    if (epoch_ == epoch::fence) {
        fail(errc::epoch, "transfers have followed the last fence. Call MPI_Win_fence first.");
    }
    if (epoch_ == epoch::start) {
        fail(errc::epoch, "the epoch of MPI_Win_start is open. Call MPI_Win_complete first.");
    }
    if (epoch_ == epoch::lock) {
        fail(errc::epoch, "a lock is held on {} of the ranks. Call MPI_Win_unlock first.", locks_held_);
    }
    fail(errc::epoch, "the epoch of MPI_Win_lock_all is open. Call MPI_Win_unlock_all first.");
}

void window::fail_not_passive() {
    fail(errc::epoch, "no lock is held. Take one first with MPI_Win_lock or MPI_Win_lock_all.");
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

void window::complete_requests_locally() {
    // With threads, another's flush could see it cleared and return before its own results are in.
    if (!callers_are_concurrent.get()) has_staged_.set(false);
    regions_.for_each_requested([](const target& each) { each.complete_locally(); });
}

}  // namespace farside
