#pragma once

#include "agent/requester.hpp"

namespace farside::native {

// How much of its budget this process may be using in a member's inbox. It learns of room by reading the
// inbox's count, behind its events on the same link, so events that were refused cannot make it drift. Any
// thread may use it.
class credit {
public:
    // The count is the word at that offset of the region.
    credit(region_id mailbox, std::uint64_t offset) : mailbox_{mailbox}, offset_{offset} {}

    // It never waits. Repeated, it succeeds once there is room or the member is lost, and throws if it has
    // left.
    bool try_reserve(requester& via, std::size_t cost);
    // Once what was reserved has been issued, or never will be.
    void settle(std::size_t cost) { unsettled_.fetch_sub(cost); }

private:
    spin_lock lock_;
    region_id mailbox_;
    std::uint64_t offset_;
    std::size_t at_most_used_ = 0;
    std::atomic<std::size_t> unsettled_{0};

    // The read in flight, if there is one.
    carrier::ticket reading_{};
    std::uint64_t count_read_ = 0;
    std::size_t cost_behind_read_ = 0;
};

}  // namespace farside::native
