#pragma once

#include "base/fifo.hpp"
#include "transport/rdma/block_pool.hpp"

namespace farside::rdma {

class channel;

// The work of one wire, from when it is made until it is complete. It gets the callers' memory to the
// adapter: inline, through a block, or by a registration that ends with the operation.
class work_queue {
public:
    // Below this, copying costs less than the two system calls and the pinning.
    static constexpr std::size_t least_registered_bytes = 256 * kib;

    struct job : work {
        channel* owner;
        block buffer;
        registration* pinned;  // Owned.
        std::byte* result;     // Where the buffer's bytes go in the end.
        std::uint64_t label;
        bool ends_operation;
        bool is_lent;  // The adapter has the caller's memory.
        bool is_done;
    };

    // `unfinished` counts the work of all the adapter's wires that have not failed.
    work_queue(channel& owner, adapter& device, block_pool& blocks, std::size_t& unfinished)
        : owner_{owner}, device_{device}, blocks_{blocks}, unfinished_{unfinished} {}
    work_queue(const work_queue&) = delete;
    work_queue& operator=(const work_queue&) = delete;
    ~work_queue();

    // Adds work that has a buffer of that size, unless that is zero. Null if there is no room for now.
    job* try_add(work::verb what, std::size_t buffer_bytes);
    // Adds the start of the operation or all of it, and takes that off its front. Null as above.
    job* try_add_part(rdma_operation& rest);
    void ring_doorbell(wire& line);
    void complete(job& last, bool has_failed);
    // Drops what has not been posted. Later results go nowhere.
    void abandon();

    // The labels of whole operations, in order.
    fifo<std::uint64_t>& completed() { return completed_; }
    bool has_unposted() const { return posted_ != end_; }
    bool is_empty() const { return first_ == end_; }
    bool has_lent_memory() const { return lent_ > 0; }
    std::uint64_t added() const { return finished_ + (end_ - first_); }
    std::uint64_t finished() const { return finished_; }

private:
    job& at(std::size_t position) const { return jobs_[position % work::most_at_once]; }
    bool has_room() const {
        return end_ - first_ < work::most_at_once && unfinished_ < device_.has.most_unfinished;
    }
    job* try_add_in_place(const rdma_operation& rest);
    void release(job& ended);
    void retire();

    channel& owner_;
    adapter& device_;
    block_pool& blocks_;
    std::size_t& unfinished_;
    sparse_array<job> jobs_{work::most_at_once};
    std::size_t first_ = 0;
    std::size_t posted_ = 0;
    std::size_t end_ = 0;
    std::size_t lent_ = 0;
    std::uint64_t finished_ = 0;
    bool is_abandoned_ = false;
    fifo<std::uint64_t> completed_;
};

}  // namespace farside::rdma
