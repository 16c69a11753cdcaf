// Making a region_set.
#include "engine/region_set.hpp"

#include <algorithm>

#include "engine/control_layout.hpp"

namespace farside {
namespace {

// What any one rank may have to say of a new set.
enum flag : std::uint8_t {
    has_device_memory = 1 << 0,
    has_private_memory = 1 << 1,
    wants_strong_ordering = 1 << 2,
    wants_adapter_atomics = 1 << 3,
    wants_cpu_atomics = 1 << 4,
    has_new_segment = 1 << 5,
    lacks_agent = 1 << 6,
};

}  // namespace

region_set::region_set(std::shared_ptr<directory> others, region_request request,
                       const word_protocol& protocol)
    : size_{others->members().size()},
      rank_{others->members().rank()},
      wants_adapter_{request.wants_adapter},
      directory_{std::move(others)},
      members_{directory_->members()},
      neighbours_{request.kind == region_kind::contiguous ? members_.all_as_neighbours()
                                                          : members_.neighbours()},
      protocol_{protocol},
      label_{request.label},
      turn_{members_.next_turn()} {
    if (request.kind == region_kind::contiguous) allocate_contiguous(request);
    region_card own;
    attempt(request.failure, [&] {
        targets_ = sparse_array<target>{static_cast<std::size_t>(size_), !has_remote_ranks()};
        requested_ = sparse_array<int>{static_cast<std::size_t>(size_)};
        if (request.kind == region_kind::allocated) {
            data_ = shm::arena::instance().allocate(request.size, request.alignment);
            request.base = data_.get();
        }
        own = expose(request);
        if (has_remote_ranks()) listing_ = directory_->list(turn_, own.outline);
    });
    const directory::consensus all = directory_->exchange(own, flags_for(request, own), request.failure);
    const auto any = [&](flag which) { return (all.flags & which) != 0; };
    if (any(has_device_memory)) throw declined{obstacle::device_memory};
    if (any(wants_adapter_atomics) && any(wants_cpu_atomics)) {
        fail(errc::argument,
             "only some ranks ask for the adapter's atomics. Give all the same farside_atomics.");
    }
    own_outline_ = own.outline;
    differing_ = all.differing;
    is_strong_ = any(wants_strong_ordering);
    uses_requests_ =
        has_remote_ranks() || !own.outline.atomics.uses_locks() || (any(has_private_memory) && size_ > 1);

    // Mapping and starting a thread can fail, and only then is a second round needed to agree on the outcome.
    if (!any(has_new_segment) && !(uses_requests_ && any(lacks_agent))) {
        connect(request.kind);
        return;
    }
    attempt(request.failure, [&] {
        connect(request.kind);
        if (uses_requests_) runtime::get().waiting().start_agent();
    });
    directory_->exchange({}, 0, request.failure);
    if (neighbours_.size() == 1) return;
    members_.note_mapped(own.control);
    members_.note_mapped(own.data);
}

unsigned region_set::flags_for(const region_request& request, const region_card& own) const {
    const auto raise = [](flag which, bool is_so) { return is_so ? unsigned{which} : 0; };
    const bool is_mapped = members_.has_mapped(own.control) && members_.has_mapped(own.data);
    return raise(has_device_memory, request.may_hold_device_memory) |
           raise(has_private_memory, own.is_private) | raise(wants_strong_ordering, request.is_strong) |
           (request.wants_adapter ? wants_adapter_atomics : wants_cpu_atomics) |
           raise(has_new_segment, neighbours_.size() > 1 && !is_mapped) |
           raise(lacks_agent, !runtime::get().waiting().has_agent());
}

// Rank 0 allocates for all. Afterwards the request is for memory that happens to lie in its arena.
void region_set::allocate_contiguous(region_request& request) {
    const unsigned insists = request.may_be_apart ? 0 : 1;
    if (directory_->exchange({{request.size}}, insists, request.failure).flags == 0) {
        request.kind = region_kind::allocated;
        return;
    }
    std::uint64_t total = 0;
    std::uint64_t own_offset = 0;
    for (int rank = 0; rank < size_; ++rank) {
        if (rank == rank_) own_offset = total;
        if (__builtin_add_overflow(total, directory_->card_of(rank).outline.size, &total)) {
            total = ~std::uint64_t{0};
        }
    }
    region_card whole;
    attempt(request.failure, [&] {
        if (rank_ != 0) return;
        data_ = shm::arena::instance().allocate(total, request.alignment);
        whole.data = shm::arena::instance().locate(data_.get(), total);
    });
    directory_->exchange(whole, 0, request.failure);
    attempt(request.failure, [&] {
        request.base =
            neighbours_.front().process->memory().resolve(directory_->card_of(0).data + own_offset);
    });
}

region_card region_set::expose(const region_request& request) {
    const std::size_t word_count = protocol_.word_count;
    shm::arena& arena = shm::arena::instance();
    const bool is_dynamic = request.kind == region_kind::dynamic;
    const control_layout control{is_dynamic, request.size, neighbours_.size()};
    control_ = arena.allocate(control.words_offset() + word_count * sizeof(std::uint64_t));
    if (is_dynamic) attachments_.emplace(*reinterpret_cast<attachment_list*>(control_.get()));

    if (request.wants_adapter && is_dynamic) {
        fail(errc::argument, "a dynamic window's atomics are the CPU's. Leave farside_atomics out.");
    }
    region_card own{.outline = {request.size, request.unit},
                    .address = address_of(request.base),
                    .data = arena.locate(request.base, request.size),
                    .control = arena.locate(control_.get(), 1)};
    if (request.wants_adapter) own.outline.atomics = choose_adapter(members_, turn_, request.base);
    own.is_private = is_dynamic || (request.kind == region_kind::given && request.size > 0 &&
                                    own.data == shm::place::nowhere);

    const std::uint32_t user = members_.all_can_fence_host() ? control_layout::agent_user(neighbours_.size())
                                                             : atomic_domain::never_favoured;
    exposure_.emplace(
        exposure::parts{.memory = {own.address, control.domain(control_.get(), user), !own.is_private},
                        .range = {0, request.size},
                        .map = own_attachments(),
                        .words = {control.words(control_.get()), word_count},
                        .on_words = protocol_.on_words,
                        .atomics = own.outline.atomics});
    own.outline.key = exposure_->key();
    // Pairs with the acquire in execute(), which then sees what the caller has stored in the region.
    fence(std::memory_order_release);
    return own;
}

void region_set::connect(region_kind kind) {
    const bool may_be_favoured = members_.all_can_fence_host() && !callers_are_concurrent.get();
    const auto own = std::find_if(neighbours_.begin(), neighbours_.end(),
                                  [&](const neighbour& each) { return each.rank == rank_; });
    const std::uint32_t user =
        may_be_favoured ? control_layout::neighbour_user(static_cast<std::size_t>(own - neighbours_.begin()))
                        : atomic_domain::never_favoured;
    std::uint64_t next_contiguous = directory_->card_of(rank_).address;
    for (int rank = 0; kind == region_kind::contiguous && rank < rank_; ++rank) {
        next_contiguous -= directory_->card_of(rank).outline.size;
    }

    for (const auto& [rank, process] : neighbours_) {
        const region_card& theirs = directory_->card_of(rank);
        if (wants_adapter_) outlines_.emplace(rank, theirs.outline);
        target& entry = targets_[static_cast<std::size_t>(rank)];
        entry.owner = process;
        entry.is_dynamic = kind == region_kind::dynamic;
        entry.is_self = rank == rank_;
        entry.size = theirs.outline.size;
        entry.released_unit.store(theirs.outline.unit, std::memory_order_relaxed);
        entry.key = theirs.outline.key;
        entry.label = label_ & target::label_mask;

        std::byte* block = entry.owner->memory().resolve(theirs.control);
        const control_layout control{entry.is_dynamic, theirs.outline.size, neighbours_.size()};
        entry.memory = {theirs.address, control.domain(block, user), !theirs.is_private};
        entry.words = control.words(block);
        if (kind == region_kind::dynamic) entry.attached = reinterpret_cast<attachment_list*>(block);

        if (kind == region_kind::contiguous) {
            entry.memory.base = std::exchange(next_contiguous, next_contiguous + theirs.outline.size);
        } else if (theirs.data != shm::place::nowhere) {
            entry.memory.base = address_of(entry.owner->memory().resolve(theirs.data));
        }
        if (!theirs.is_private || entry.is_self) entry.mapped_size = theirs.outline.size;
    }
}

}  // namespace farside
