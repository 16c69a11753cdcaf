// Making a region_set.
#include "engine/region_set.hpp"

#include <algorithm>

#include "transport/shm/pages.hpp"

namespace farside {
namespace {

// What any one rank may have to say of a new set.
enum flag : std::uint8_t {
    declines = 1 << 0,
    has_private_memory = 1 << 1,
    wants_strong_ordering = 1 << 2,
    wants_adapter_atomics = 1 << 3,
    wants_cpu_atomics = 1 << 4,
    needs_mapping = 1 << 5,
    lacks_agent = 1 << 6,
};

// Takes a step that needs something of the system, unless one has failed already.
template <class Step>
void provide(region_request& request, Step step) {
    if (request.failure || request.shortage) return;
    attempt(request.shortage, step);
    if (const errc code = code_of(request.shortage);
        code != errc::system && code != errc::no_memory && code != errc::shared) {
        std::swap(request.failure, request.shortage);
    }
}

// A control block is an attachment list, and then the words.
std::atomic<std::uint64_t>* words_in(std::byte* control) {
    return reinterpret_cast<std::atomic<std::uint64_t>*>(control + sizeof(attachment_list));
}

std::optional<stripe_table::role> role_if(bool may_be_favoured, stripe_table::role as) {
    return may_be_favoured ? std::optional{as} : std::nullopt;
}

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
      turn_{members_.next_turn()},
      mapped_{neighbours_, request.kind == region_kind::dynamic} {
    if (request.kind == region_kind::contiguous) allocate_contiguous(request);
    if (request.kind == region_kind::allocated) allocate(request, request.size);
    region_card own;
    provide(request, [&] {
        targets_ = sparse_array<target>{static_cast<std::size_t>(size_), !has_remote_ranks()};
        requested_ = sparse_array<int>{static_cast<std::size_t>(size_)};
        if (request.kind == region_kind::allocated) request.base = data_.get();
        own = expose(request);
        if (has_remote_ranks()) listing_ = directory_->list(turn_, own.outline);
    });
    const directory::consensus all = agree(own, flags_for(request, own), request);
    const auto any = [&](flag which) { return (all.flags & which) != 0; };
    if (any(wants_adapter_atomics) && any(wants_cpu_atomics)) {
        fail(errc::argument,
             "only some ranks ask for the adapter's atomics. Give all the same farside_atomics.");
    }
    own_outline_ = own.outline;
    differing_ = all.differing;
    is_strong_ = any(wants_strong_ordering);
    uses_requests_.set(has_remote_ranks() || !own.outline.atomics.uses_locks() ||
                       (any(has_private_memory) && size_ > 1));

    // Mapping and starting a thread can fail, and only then is a second round needed to agree on the outcome.
    if (!any(needs_mapping) && !(uses_requests() && any(lacks_agent))) {
        connect(request.kind);
        return;
    }
    provide(request, [&] {
        connect(request.kind);
        if (uses_requests()) runtime::get().waiting().start_agent();
    });
    agree({}, 0, request);
}

directory::consensus region_set::agree(const region_card& own, unsigned flags,
                                       const region_request& request) {
    if (request.may_hold_device_memory || request.shortage) flags |= declines;
    const directory::consensus all = directory_->exchange(own, flags, request.failure);
    if ((all.flags & declines) == 0) return all;
    const auto is_any = [&](bool is_so) {
        return directory_->exchange({}, is_so ? 1 : 0, std::nullopt).flags != 0;
    };
    if (is_any(request.may_hold_device_memory)) throw declined{obstacle::device_memory};
    const bool lacks_home = code_of(request.shortage) == errc::shared;
    const bool any_lacks_home = is_any(lacks_home);
    throw declined{any_lacks_home ? obstacle::no_shared_memory : obstacle::limit,
                   directory_->lowest_rank_with(any_lacks_home ? lacks_home : request.shortage.has_value()),
                   request.shortage ? request.shortage->what() : ""};
}

unsigned region_set::flags_for(const region_request& request, const region_card& own) const {
    const auto raise = [](flag which, bool is_so) { return is_so ? unsigned{which} : 0; };
    const auto is_home = [&](const neighbour& each) { return each.process->id() == own.home; };
    const bool is_at_hand = shm::segment_of(own.control) == 0 && shm::segment_of(own.data) == 0 &&
                            (own.home == runtime::get().id() || std::ranges::any_of(neighbours_, is_home));
    return raise(has_private_memory, own.is_private) | raise(wants_strong_ordering, request.is_strong) |
           (request.wants_adapter ? wants_adapter_atomics : wants_cpu_atomics) |
           raise(needs_mapping, neighbours_.size() > 1 && !is_at_hand) |
           raise(lacks_agent, !runtime::get().waiting().has_agent());
}

void region_set::allocate(region_request& request, std::uint64_t bytes) {
    using enum shm::arena::purpose;
    attempt(request.failure, [&] { shm::arena::check_size(bytes, request.alignment); });
    provide(request, [&] {
        data_ = shm::arena::instance().allocate(bytes, request.alignment,
                                                members_.on_host().size() == 1 ? lone_region : region);
    });
}

// Rank 0 allocates for all. Afterwards the request is for memory that happens to lie in its arena.
void region_set::allocate_contiguous(region_request& request) {
    // As on the host MPIs, so that the program can protect it, and a forked child shares all of it.
    request.alignment = std::max(request.alignment, shm::page_size());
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
    if (rank_ == 0) allocate(request, total);
    agree({.data = data_ ? shm::arena::instance().locate(data_.get(), total) : shm::place::nowhere}, 0,
          request);
    provide(request, [&] {
        std::byte* block = mapped_.map(*neighbours_.front().process, directory_->card_of(0).data);
        if (rank_ != 0) mapped_.show({block, total});
        request.base = block + own_offset;
        is_contiguous_ = true;
    });
}

region_card region_set::expose(const region_request& request) {
    const std::size_t word_count = protocol_.word_count;
    shm::arena& arena = shm::arena::instance();
    const bool is_dynamic = request.kind == region_kind::dynamic;
    control_ = arena.allocate(sizeof(attachment_list) + word_count * sizeof(std::uint64_t));
    if (is_dynamic) attachments_.emplace(*reinterpret_cast<attachment_list*>(control_.get()));

    if (request.wants_adapter && is_dynamic) {
        fail(errc::argument, "a dynamic window's atomics are the CPU's. Leave farside_atomics out.");
    }
    const memory_home home = request.kind == region_kind::given || request.kind == region_kind::contiguous
                                 ? home_of({static_cast<std::byte*>(request.base), request.size})
                                 : memory_home{runtime::get().id(), address_of(request.base)};
    region_card own{.outline = {request.size, request.unit},
                    .address = address_of(request.base),
                    .data = arena.locate(request.base, request.size),
                    .control = arena.locate(control_.get(), 1),
                    .home = home.process_id,
                    .skew = static_cast<std::uint32_t>(home.address)};
    if (request.wants_adapter) own.outline.atomics = choose_adapter(members_, turn_, request.base);
    own.is_private = is_dynamic || (request.kind == region_kind::given && request.size > 0 &&
                                    own.data == shm::place::nowhere);

    const atomic_domain domain =
        domain_of(own, members_.self(), role_if(members_.all_can_fence_host(), stripe_table::role::executor));
    exposure_.emplace(exposure::parts{.memory = {own.address, domain, !own.is_private},
                                      .range = {0, request.size},
                                      .map = own_attachments(),
                                      .words = {words_in(control_.get()), word_count},
                                      .on_words = protocol_.on_words,
                                      .atomics = own.outline.atomics});
    own.outline.key = exposure_->key();
    // Pairs with the acquire in execute(), which then sees what the caller has stored in the region.
    fence(std::memory_order_release);
    return own;
}

atomic_domain region_set::domain_of(const region_card& card, peer& owner,
                                    std::optional<stripe_table::role> as) {
    return (card.home == owner.id() ? owner : mapped_.hold_peer(card.home)).domain(card.skew, as);
}

void region_set::show(int rank) {
    const target& theirs = (*this)[rank];
    if (!is_contiguous_ && !theirs.is_self)
        mapped_.show({pointer_to(theirs.memory.base), theirs.mapped_size});
}

void region_set::connect(region_kind kind) {
    const auto role =
        role_if(members_.all_can_fence_host() && !callers_are_concurrent.get(), stripe_table::role::caller);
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

        std::byte* block = mapped_.map(*process, theirs.control);
        entry.memory = {theirs.address, domain_of(theirs, *process, role), !theirs.is_private};
        entry.words = words_in(block);
        if (kind == region_kind::dynamic) entry.attached = reinterpret_cast<attachment_list*>(block);

        if (kind == region_kind::contiguous) {
            entry.memory.base = std::exchange(next_contiguous, next_contiguous + theirs.outline.size);
        } else if (theirs.data != shm::place::nowhere) {
            entry.memory.base = address_of(mapped_.map(*process, theirs.data));
        }
        if (!theirs.is_private || entry.is_self) entry.mapped_size = theirs.outline.size;
    }
}

}  // namespace farside
