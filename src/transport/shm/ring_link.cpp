#include "transport/shm/ring_link.hpp"

#include <cerrno>

#include "base/error.hpp"
#include "data/kernels.hpp"

namespace farside::shm {

capabilities ring_link::declared() const {
    return {.name = "shm",
            .max_exchange_bytes = slot::capacity,
            .max_in_flight = std::tuple_size_v<ring>,
            .has_put_and_get = copying_.get() != copying::forbidden};
}

void ring_link::connect() {
    arena& own = arena::instance();
    arena::block memory = own.allocate(sizeof(ring));
    std::uint32_t index = lobby_.arrival_count.load(std::memory_order_relaxed);
    do {
        if (index == lobby::max_origins) {
            fail(errc::no_memory, "{} processes already use the target's own memory. Use MPI_Win_allocate.", index);
        }
    } while (!lobby_.arrival_count.compare_exchange_weak(index, index + 1, std::memory_order_relaxed));
    slots_ = reinterpret_cast<ring*>(memory.release());
    lobby_.arrivals[index].origin = own.view().name();
    // Pairs with the acquire in endpoint::admit().
    lobby_.arrivals[index].ring_place.store(own.locate(slots_, sizeof(ring)), std::memory_order_release);
}

void ring_link::send(std::span<const std::byte> request, std::size_t reply_bytes, sequel next) {
    slot& free = (*slots_)[(oldest_ + in_flight_++) % slots_->size()];
    staying_ = next == sequel::after_reply;
    // The target polls the first line and takes it away between stores, so that line is written last.
    constexpr std::size_t in_first_line = cache_line - slot::header_bytes;
    const std::size_t head = std::min(request.size(), in_first_line);
    if (request.size() > head) copy_bytes(&free.body[head], &request[head], request.size() - head);
    copy_bytes(free.body.data(), request.data(), head);
    free.request_bytes = static_cast<std::uint16_t>(request.size());
    free.reply_bytes = static_cast<std::uint16_t>(reply_bytes);
    // Pairs with the acquire in endpoint::serve().
    free.turn.store(staying_ ? slot::state::requested_again_here : slot::state::requested,
                    std::memory_order_release);
}

const std::byte* ring_link::take_reply() {
    const slot& oldest = (*slots_)[oldest_];
    // Pairs with the release in endpoint::serve().
    if (in_flight_ == 0 || oldest.turn.load(std::memory_order_acquire) != slot::state::answered) return nullptr;
    if (--in_flight_ == 0 && staying_) {
        staying_ = false;
    } else {
        oldest_ = (oldest_ + 1) % slots_->size();
    }
    return &oldest.body[oldest.request_bytes];
}

bool ring_link::put(std::uint64_t remote_address, std::span<const std::byte> data) {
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
        fail(errc::buffer, "part of the buffer or of the target's window is not accessible memory. Check their sizes.");
    }
    return true;
}

}  // namespace farside::shm
