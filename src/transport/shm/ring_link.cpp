#include "transport/shm/ring_link.hpp"

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"

namespace farside::shm {

capabilities ring_link::declared() const {
    capabilities own = endpoint::declared;
    own.has_put_and_get = copying_.get() != copying::forbidden;
    return own;
}

// A neighbour that lives goes on polling the ring.
ring_link::~ring_link() {
    if (ring_ != nullptr && neighbour_.name.has_ended()) arena::instance().release(ring_);
}

void ring_link::connect() {
    arena& own = arena::instance();
    arena::block memory = own.allocate(sizeof(ring), alignof(ring));
    // The acquire pairs with the release in endpoint::dismiss().
    auto* const vacant = std::ranges::find_if(lobby_->arrivals, [](lobby::arrival& each) {
        return !each.is_taken.load(std::memory_order_relaxed) &&
               !each.is_taken.exchange(true, std::memory_order_acquire);
    });
    if (vacant == lobby_->arrivals.end()) {
        fail(errc::no_memory, "{} processes already use the target's own memory. Use MPI_Win_allocate.",
             lobby::max_origins);
    }
    const auto needed = static_cast<std::uint32_t>(vacant - lobby_->arrivals.begin()) + 1;
    for (std::uint32_t used = 0; used < needed && !lobby_->places_used.compare_exchange_weak(used, needed);) {
    }
    ring_ = reinterpret_cast<ring*>(memory.release());
    vacant->origin = own.view().name();
    // Both pair with the acquires in endpoint::admit().
    vacant->ring_place.store(own.locate(ring_, sizeof(ring)), std::memory_order_release);
    lobby_->arrival_count.fetch_add(1, std::memory_order_release);
}

std::byte* ring_link::open_request() {
    if (in_flight_ == 0) {
        open_at_ = ring::start_when_idle(open_at_);
    } else {
        if (staying_ || in_flight_ == ring::slot_count) return nullptr;
        const std::size_t oldest_at = sent_at_[oldest_];
        const bool must_wrap = open_at_ + ring::max_overflow_bytes > ring_->overflow.size();
        const std::size_t start = must_wrap ? 0 : open_at_;
        const bool is_behind_oldest = must_wrap || open_at_ < oldest_at;
        if ((must_wrap && open_at_ < oldest_at) ||
            (is_behind_oldest && start + ring::max_overflow_bytes >= oldest_at)) {
            return nullptr;
        }
        open_at_ = start;
    }
    return &ring_->overflow[open_at_];
}

void ring_link::send(std::size_t request_bytes, std::size_t reply_bytes, sequel next, const tails& /*ends*/) {
    const std::size_t index = (oldest_ + in_flight_++) % ring::slot_count;
    slot& free = ring_->slots[index];
    const std::size_t start = sent_at_[index] = open_at_;
    staying_ = next != sequel::more_requests;
    // The target polls the slot and would take it away between stores, so they all come now, in a row.
    if (request_bytes <= slot::capacity) {
        const std::byte* request = &ring_->overflow[start];
#pragma GCC unroll 7
        for (std::size_t at = 0; at < slot::capacity; at += 8) {
            if (at < request_bytes) store(&free.body[at], load<std::uint64_t>(request + at));
        }
    }
    free.first_line = static_cast<std::uint16_t>(start / cache_line);
    free.request_bytes = static_cast<std::uint16_t>(request_bytes);
    free.reply_bytes = static_cast<std::uint16_t>(reply_bytes);
    // Pairs with the acquire in endpoint::serve().
    free.turn.store(staying_ ? slot::state::requested_again_here : slot::state::requested,
                    std::memory_order_release);
    if (request_bytes + reply_bytes <= slot::capacity) return;

    open_at_ = ring::end_of(start, request_bytes, reply_bytes);
    // The next request is likely to be like this one, and its lines can be won back while the target works.
    const std::size_t next_at = staying_ ? ring::start_when_idle(open_at_) : open_at_;
    if (request_bytes <= ring::most_worth_winning_back && next_at + request_bytes <= ring_->overflow.size()) {
        prefetch_for_writing(&ring_->overflow[next_at], request_bytes);
    }
}

const std::byte* ring_link::take_reply() {
    slot& oldest = ring_->slots[oldest_];
    // Pairs with the release in endpoint::serve().
    if (in_flight_ == 0 || oldest.turn.load(std::memory_order_acquire) != slot::state::answered) {
        return nullptr;
    }
    if (--in_flight_ == 0 && staying_) {
        staying_ = false;
    } else {
        oldest_ = (oldest_ + 1) % ring::slot_count;
    }
    const std::byte* reply = ring_->reply_of(oldest);
    if (oldest.reply_bytes > slot::capacity) {
        prefetch(reply, std::min<std::size_t>(oldest.reply_bytes, ring::most_worth_prefetching));
    }
    return reply;
}

const std::string* ring_link::failure() {
    if (!failure_ && pace_.check_is_due()) failure_ = neighbour_.name.loss();
    if (!failure_) return nullptr;
    in_flight_ = 0;
    staying_ = false;
    return &*failure_;
}

bool ring_link::put(std::uint64_t remote_address, byte_view data) {
    return may_copy() && copy(process_vm_writev, remote_address, data.data(), data.size());
}

bool ring_link::get(std::uint64_t remote_address, std::span<std::byte> data) {
    return may_copy() && copy(process_vm_readv, remote_address, data.data(), data.size());
}

// A pid proves nothing in a container, so the first copy reads the neighbour's random id.
bool ring_link::may_copy() {
    if (copying_.get() == copying::untried) {
        std::uint64_t found = 0;
        const bool right = copy(process_vm_readv, neighbour_.header_address, &found, sizeof found) &&
                           found == neighbour_.name.process_id;
        copying_.set(right ? copying::allowed : copying::forbidden);
    }
    return copying_.get() == copying::allowed;
}

bool ring_link::copy(decltype(process_vm_readv)* call, std::uint64_t remote_address, const void* local,
                     std::size_t bytes) {
    const iovec here{const_cast<void*>(local), bytes};
    const iovec there{pointer_to(remote_address), bytes};
    const ssize_t moved = call(neighbour_.name.pid, &here, 1, &there, 1, 0);
    if (moved < 0) {
        // EFAULT concerns these pages only: the kernel cannot pin every kind of memory.
        if (errno != EFAULT) copying_.set(copying::forbidden);
        return false;
    }
    if (static_cast<std::size_t>(moved) != bytes) {
        fail(errc::buffer,
             "part of the buffer or of the target's window is not accessible memory. Check their sizes.");
    }
    return true;
}

}  // namespace farside::shm
