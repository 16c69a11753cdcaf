// Making a region_set.
#include "engine/region_set.hpp"

#include <algorithm>

#include "engine/control_layout.hpp"

namespace farside {
namespace {

struct extent_request {
    std::uint64_t size;
    bool may_be_apart;
    errc failure;
};

}  // namespace

// What each rank tells the others.
struct region_set::card {
    std::uint64_t size = 0;
    std::uint64_t unit = 1;
    std::uint64_t address = 0;
    shm::place data = shm::place::nowhere;
    shm::place control = shm::place::nowhere;
    region_id key{};
    errc failure = errc::none;
    obstacle objection = obstacle::none;
    bool is_private = false;
    bool is_strong = false;
    atomic_home atomics;
    bool has_agent = false;
    bool in_new_segment = false;
};

region_set::region_set(std::shared_ptr<team> members, collectives& together, region_request request,
                       const word_protocol& protocol)
    : size_{members->size()},
      rank_{members->rank()},
      members_{std::move(members)},
      neighbours_{request.kind == region_kind::contiguous ? members_->all_as_neighbours()
                                                          : members_->neighbours()},
      protocol_{protocol},
      label_{request.label},
      turn_{members_->next_turn()} {
    const card own = prepare(together, request);
    const std::vector<card> cards = together.gather(own);
    fail_if_any(request.failure, cards, &card::failure);
    wants_adapter_ = request.wants_adapter;
    uses_requests_ = has_remote_ranks() || !own.atomics.uses_locks();
    bool needs_mapping = false;
    bool lacks_agent = false;
    for (const card& each : cards) {
        if (each.objection != obstacle::none) throw declined{each.objection};
        uses_requests_ |= each.is_private && size_ > 1;
        if (each.atomics.is_limited() != request.wants_adapter) {
            fail(errc::argument,
                 "only some ranks ask for the adapter's atomics. Give all the same farside_atomics.");
        }
        is_strong_ |= each.is_strong;
        needs_mapping |= each.in_new_segment;
        lacks_agent |= !each.has_agent;
    }

    // Mapping and starting a thread can fail, and only then is a second round needed to agree on the outcome.
    if (!needs_mapping && !(uses_requests_ && lacks_agent)) {
        connect(cards, request.kind);
        return;
    }
    attempt(request.failure, [&] {
        connect(cards, request.kind);
        if (uses_requests_) runtime::get().waiting().start_agent();
    });
    fail_if_any(request.failure, together.gather(code_of(request.failure)), std::identity{});
    if (neighbours_.size() == 1) return;
    members_->note_mapped(own.control);
    members_->note_mapped(own.data);
}

region_set::card region_set::prepare(collectives& together, region_request& request) {
    card own{.size = request.size,
             .unit = request.unit,
             .objection = request.objection,
             .is_strong = request.is_strong};
    if (request.kind == region_kind::contiguous) allocate_contiguous(together, request);
    attempt(request.failure, [&] {
        targets_ = sparse_array<target>{static_cast<std::size_t>(size_)};
        requested_ = sparse_array<int>{static_cast<std::size_t>(size_)};
        if (request.kind == region_kind::allocated) {
            data_ = shm::arena::instance().allocate(request.size, request.alignment);
            request.base = data_.get();
        }
        expose(request, own);
    });
    own.failure = code_of(request.failure);
    return own;
}

// Rank 0 allocates for all. Afterwards the request is for memory that happens to lie in its arena.
void region_set::allocate_contiguous(collectives& together, region_request& request) {
    const auto all =
        together.gather(extent_request{request.size, request.may_be_apart, code_of(request.failure)});
    if (std::any_of(all.begin(), all.end(), [](const auto& each) { return each.failure != errc::none; })) {
        return;
    }
    if (std::all_of(all.begin(), all.end(), [](const auto& each) { return each.may_be_apart; })) {
        request.kind = region_kind::allocated;
        return;
    }
    std::uint64_t total = 0;
    std::uint64_t own_offset = 0;
    for (int rank = 0; rank < size_; ++rank) {
        if (rank == rank_) own_offset = total;
        if (__builtin_add_overflow(total, all[static_cast<std::size_t>(rank)].size, &total)) {
            total = ~std::uint64_t{0};
        }
    }
    shm::place first = shm::place::nowhere;
    attempt(request.failure, [&] {
        if (rank_ != 0) return;
        data_ = shm::arena::instance().allocate(total, request.alignment);
        first = shm::arena::instance().locate(data_.get(), total);
    });
    first = together.gather(first).front();
    if (first == shm::place::nowhere) return;
    attempt(request.failure,
            [&] { request.base = neighbours_.front().process->memory().resolve(first + own_offset); });
}

void region_set::expose(const region_request& request, card& own) {
    const std::size_t word_count = protocol_.word_count;
    shm::arena& arena = shm::arena::instance();
    const bool is_dynamic = request.kind == region_kind::dynamic;
    const control_layout control{is_dynamic, request.size, neighbours_.size()};
    control_ = arena.allocate(control.words_offset() + word_count * sizeof(std::uint64_t));
    if (is_dynamic) attachments_.emplace(*reinterpret_cast<attachment_list*>(control_.get()));

    if (request.wants_adapter && is_dynamic) {
        fail(errc::argument, "a dynamic window's atomics are the CPU's. Leave farside_atomics out.");
    }
    if (request.wants_adapter) own.atomics = choose_adapter(*members_, turn_, request.base);
    own.address = address_of(request.base);
    own.control = arena.locate(control_.get(), 1);
    own.data = arena.locate(request.base, request.size);
    own.is_private =
        is_dynamic || (request.kind == region_kind::given && own.size > 0 && own.data == shm::place::nowhere);
    own.has_agent = runtime::get().waiting().has_agent();
    own.in_new_segment =
        neighbours_.size() > 1 && (!members_->has_mapped(own.control) || !members_->has_mapped(own.data));

    const std::uint32_t user = members_->all_can_fence_host() ? control_layout::agent_user(neighbours_.size())
                                                              : atomic_domain::never_favoured;
    exposure_.emplace(
        exposure::parts{.memory = {own.address, control.domain(control_.get(), user), !own.is_private},
                        .range = {0, own.size},
                        .map = own_attachments(),
                        .words = {control.words(control_.get()), word_count},
                        .on_words = protocol_.on_words,
                        .atomics = own.atomics});
    own.key = exposure_->key();
    // Pairs with the acquire in execute(), which then sees what the caller has stored in the region.
    fence(std::memory_order_release);
}

void region_set::keep_remote_cards(const std::vector<card>& cards) {
    const auto short_form = [](const card& whole) {
        return remote_card{whole.size, whole.unit, whole.key, whole.atomics};
    };
    const bool are_alike = std::all_of(cards.begin(), cards.end(), [&](const card& each) {
        return short_form(each) == short_form(cards.front());
    });
    remote_cards_.resize(are_alike ? 1 : cards.size());
    for (std::size_t rank = 0; rank < remote_cards_.size(); ++rank) {
        remote_cards_[rank] = short_form(cards[rank]);
    }
}

void region_set::connect(const std::vector<card>& cards, region_kind kind) {
    const bool may_be_favoured = members_->all_can_fence_host() && !callers_are_concurrent.get();
    const auto own = std::find_if(neighbours_.begin(), neighbours_.end(),
                                  [&](const neighbour& each) { return each.rank == rank_; });
    const std::uint32_t user =
        may_be_favoured ? control_layout::neighbour_user(static_cast<std::size_t>(own - neighbours_.begin()))
                        : atomic_domain::never_favoured;
    std::uint64_t next_contiguous = cards[static_cast<std::size_t>(rank_)].address;
    for (int rank = 0; rank < rank_; ++rank) next_contiguous -= cards[static_cast<std::size_t>(rank)].size;

    for (const auto& [rank, process] : neighbours_) {
        const card& theirs = cards[static_cast<std::size_t>(rank)];
        target& entry = targets_[static_cast<std::size_t>(rank)];
        entry.owner = process;
        entry.is_dynamic = kind == region_kind::dynamic;
        entry.is_self = rank == rank_;
        entry.size = theirs.size;
        entry.released_unit.store(theirs.unit, std::memory_order_relaxed);
        entry.key = theirs.key;
        entry.label = label_ & target::label_mask;

        std::byte* block = entry.owner->memory().resolve(theirs.control);
        const control_layout control{entry.is_dynamic, theirs.size, neighbours_.size()};
        entry.memory = {theirs.address, control.domain(block, user), !theirs.is_private};
        entry.words = control.words(block);
        if (kind == region_kind::dynamic) entry.attached = reinterpret_cast<attachment_list*>(block);

        if (kind == region_kind::contiguous) {
            entry.memory.base = std::exchange(next_contiguous, next_contiguous + theirs.size);
        } else if (theirs.data != shm::place::nowhere) {
            entry.memory.base = address_of(entry.owner->memory().resolve(theirs.data));
        }
        if (!theirs.is_private || entry.is_self) entry.mapped_size = theirs.size;
    }
    if (has_remote_ranks() || wants_adapter_) keep_remote_cards(cards);
}

}  // namespace farside
