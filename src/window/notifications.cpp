// Notified access.
#include "window/window.hpp"

namespace farside {

void window::replace_tallies(tallies::fresh_set fresh, std::optional<error> failure) {
    synchronize(std::move(failure));
    tallies_.replace(fresh);
    barrier_.pass(std::nullopt);
}

std::uint32_t window::tally_count_at(int rank) {
    check_rank(rank);
    return tallies_.count_at(rank);
}

tally* window::prepare_to_notify(int rank, int index) {
    const target& to = checked_target(rank);
    tally* mapped = tallies_.find(rank, index);
    to.prepare_to_notify(mapped);
    return mapped;
}

void window::notify(int rank, int index, tally* mapped) {
    const pending left = regions_[rank].notify(static_cast<std::uint64_t>(index), mapped);
    left.via == nullptr ? note_inline(put_action) : note_staged();
}

// The rank that is to notify may be waiting for something that has not left.
void window::dispatch_staged() {
    if (!has_staged_.get()) return;
    regions_.for_each_requested([](const target& each) {
        if (requester* via = each.requests.load(std::memory_order_acquire)) via->dispatch();
    });
}

tally& window::poll_tally(int index) {
    tally& own = tallies_.own(index);
    dispatch_staged();
    pass_time();
    return own;
}

std::uint64_t window::await_tally(int index, std::uint64_t threshold) {
    const tally& own = tallies_.own(index);
    dispatch_staged();
    std::uint64_t count = 0;
    long_wait pace;
    int suspect = regions_.rank();  // Any rank may be the one that is to notify.
    progress_.wait_until([&] { return (count = own.read()) >= threshold; },
                         [&](std::uint64_t /*round*/) {
                             if (!pace.check_is_due()) return;
                             suspect = (suspect + 1) % size();
                             regions_.members().check_is_there(suspect);
                         },
                         [] { return hold_up{"a notification"}; });
    return count;
}

}  // namespace farside
