#include "transport/shm/endpoint.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "transport/shm/handover.hpp"
#include "transport/shm/ring_link.hpp"

namespace farside::shm {

endpoint::endpoint()
    : arena_{arena::instance()},
      lobby_{*reinterpret_cast<lobby*>(arena_.allocate(sizeof(lobby)).release())} {}

endpoint::~endpoint() {
    for (const inbox* each : std::span{inboxes_}.first(admitted_.load())) delete each;
}

address endpoint::own_address() {
    return {arena_.view().name(), arena_.locate(&lobby_, sizeof lobby_), address_of(&arena_.view().header())};
}

std::shared_ptr<arena_view> endpoint::memory_of(const arena_name& owner) {
    if (owner.process_id == arena_.view().name().process_id) return {std::shared_ptr<void>{}, &arena_.view()};
    const std::lock_guard guard{views_lock_};
    if (const auto known = views_.find(owner.process_id); known != views_.end()) return known->second;
    return views_.emplace(owner.process_id, std::make_shared<arena_view>(owner)).first->second;
}

void endpoint::forget_memory_of(std::uint64_t process_id) {
    const std::lock_guard guard{views_lock_};
    views_.erase(process_id);
}

std::unique_ptr<link> endpoint::link_to(const address& neighbour) {
    return std::make_unique<ring_link>(neighbour,
                                       memory_of(neighbour.name)->hold<lobby>(neighbour.lobby_place));
}

bool endpoint::has_requests() const {
    const std::uint32_t admitted = admitted_.load(std::memory_order_acquire);  // Pairs with admit().
    for (std::uint32_t index = 0; index < admitted; ++index) {
        const slot* next = inboxes_[index]->next.load(std::memory_order_relaxed);
        if (next->turn.load(std::memory_order_relaxed) != slot::state::answered) return true;
    }
    return lobby_.arrival_count.load(std::memory_order_relaxed) !=
           arrivals_seen_.load(std::memory_order_relaxed);
}

bool endpoint::serve(request_handler answer) {
    if (lobby_.arrival_count.load(std::memory_order_relaxed) !=
        arrivals_seen_.load(std::memory_order_relaxed)) {
        admit();
    }
    bool served = false;
    for (std::uint32_t index = 0; index < admitted_.load(std::memory_order_relaxed); ++index) {
        inbox& from = *inboxes_[index];
        slot& next = *from.next.load(std::memory_order_relaxed);
        const slot::state turn = next.turn.load(std::memory_order_acquire);  // Pairs with ring_link::send().
        if (turn == slot::state::answered) continue;
        const std::span request{from.source->request_of(next), next.request_bytes};
        if (!next.holds_request()) {
            prefetch(request.data(), std::min(request.size(), ring::most_worth_prefetching));
        }
        answer(request, {from.source->reply_of(next), next.reply_bytes});
        const std::size_t reply_bytes = next.reply_bytes;
        const std::size_t end = ring::end_of(next.first_line * cache_line, request.size(), reply_bytes);
        next.turn.store(slot::state::answered, std::memory_order_release);  // Pairs with take_reply().
        if (turn == slot::state::requested) {
            auto& slots = from.source->slots;
            from.next.store(&next == &slots.back() ? slots.data() : &next + 1, std::memory_order_relaxed);
        } else if (reply_bytes > slot::capacity && reply_bytes <= ring::most_worth_prefetching) {
            // The next reply is likely to be like this one, and its lines can be won back meanwhile.
            const std::size_t next_reply = ring::end_of(ring::start_when_idle(end), request.size(), 0);
            prefetch_for_writing(&from.source->overflow[next_reply], reply_bytes);
        }
        served = true;
    }
    return served;
}

void endpoint::open(inbox& vacant, const arena_name& origin, place ring_place) try {
    vacant.origin = origin.process_id;
    vacant.memory = memory_of(origin)->hold_segment(segment_of(ring_place));
    vacant.source = reinterpret_cast<ring*>(vacant.memory->bytes().data() + offset_of(ring_place));
    vacant.next.store(vacant.source->slots.data(), std::memory_order_relaxed);
} catch (const error&) {
    if (!origin.has_ended()) throw;  // Its end is no reason for this process to end.
}

[[gnu::cold]] void endpoint::admit() try {
    arrivals_seen_.store(lobby_.arrival_count.load(std::memory_order_acquire), std::memory_order_relaxed);
    for (std::uint32_t index = 0; index < lobby_.places_used.load(std::memory_order_relaxed); ++index) {
        if (index == admitted_.load(std::memory_order_relaxed)) {
            inboxes_[index] = new inbox;
            admitted_.store(index + 1, std::memory_order_release);
        }
        if (inboxes_[index]->origin != 0) continue;
        const lobby::arrival& arrival = lobby_.arrivals[index];
        const place ring_place = arrival.ring_place.load(std::memory_order_acquire);
        if (ring_place == place::nowhere) continue;
        show_order_to_sanitizer();  // The ring may be where this process has used a window.
        open(*inboxes_[index], arrival.origin, ring_place);
    }
} catch (const std::exception& failure) {
    die(text("cannot accept a neighbour's requests: {}", failure.what()));
}

void endpoint::dismiss(std::uint64_t process_id) {
    admit();
    handover::forget(process_id);
    for (std::uint32_t index = 0; index < admitted_.load(std::memory_order_relaxed); ++index) {
        inbox& from = *inboxes_[index];
        if (from.origin != process_id) continue;
        from.next.store(&inbox::silent, std::memory_order_relaxed);
        // has_requests() takes no lock, so another thread may be about to look at a slot.
        if (from.memory) from.memory->keep_readable(std::as_bytes(std::span{from.source->slots}));
        from.memory.reset();
        from.origin = 0;
        lobby_.arrivals[index].ring_place.store(place::nowhere, std::memory_order_relaxed);
        lobby_.arrivals[index].is_taken.store(false,
                                              std::memory_order_release);  // Pairs with ring_link::connect().
    }
}

}  // namespace farside::shm
