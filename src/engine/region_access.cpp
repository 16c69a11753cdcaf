// Reaching the ranks of a region_set.
#include "engine/region_set.hpp"

namespace farside {

std::string region_set::transport_names() const {
    return neighbours_.size() > 1 && !has_remote_ranks() ? "shm" : members_.transport_names();
}

region_outline region_set::outline_of(int rank) {
    if (differing_ == 0) return own_outline_;
    std::unique_lock guard{requested_lock_};
    if (const auto known = outlines_.find(rank); known != outlines_.end()) return known->second;
    guard.unlock();
    const region_outline theirs = directory_->look_up(rank, turn_, own_outline_, differing_);
    guard.lock();
    return outlines_.try_emplace(rank, theirs).first->second;
}

std::uint64_t region_set::unit_of(int rank) {
    return (*this)[rank].is_remote() ? outline_of(rank).unit : (*this)[rank].unit();
}

// Listed before the rank counts as requested, so that no thread's flush can miss it.
void region_set::list(int rank, requester& via) {
    const std::size_t count = requested_count_.load(std::memory_order_relaxed);
    requested_[count] = rank;
    requested_count_.store(count + 1, std::memory_order_release);
    targets_[static_cast<std::size_t>(rank)].requests.store(&via, std::memory_order_release);
}

void region_set::add_requested(int rank) {
    const target& entry = (*this)[rank];
    const std::lock_guard guard{requested_lock_};
    if (entry.requests.load(std::memory_order_relaxed) != nullptr) return;
    if (entry.is_dynamic) entry.owner->requests().refusals().watch(entry.key);
    list(rank, entry.owner->requests());
}

distant_region region_set::distant_at(const region_outline& theirs) const {
    return {theirs.key,
            {0, own().is_dynamic ? ~std::uint64_t{0} : theirs.size},
            {},
            theirs.atomics,
            rank_,
            is_strong_,
            own().is_dynamic,
            label_,
            true};
}

pending region_set::transfer_atomically(int rank, action what, std::uint64_t offset, const shape& form,
                                        std::size_t bytes, const buffer& source, const buffer& result) {
    const target& to = reach(rank);
    to.check_range(offset, form);
    check_fits_adapter(what, {offset, form}, bytes);
    const distant_region region = distant_at(outline_of(rank));
    if (region.atomics.uses_locks()) return to.transfer(what, offset, form, bytes, source, result);

    std::unique_lock guard{requested_lock_};
    adapter_atomics& way = adapters_.try_emplace(rank, members_.remote(rank), region, to).first->second;
    guard.unlock();
    if (!way.apply(what, {offset, form}, bytes, {source.address, source.form},
                   {result.address, result.form})) {
        fail(errc::network, "the adapter of rank {} has refused an atomic. Leave the atomics to the CPU.",
             rank);
    }
    return {};
}

void region_set::add_remote(int rank) {
    remote_peer& owner = members_.remote(rank);
    owner.connect();
    const region_outline theirs = outline_of(rank);
    target& entry = targets_[static_cast<std::size_t>(rank)];
    const std::lock_guard guard{requested_lock_};
    if (entry.unit() != 0) return;

    entry.is_dynamic = own().is_dynamic;
    entry.size = entry.is_dynamic ? ~std::uint64_t{0} : theirs.size;
    entry.key = theirs.key;
    entry.label = label_ & target::label_mask;
    entry.remote = remotes_
                       .emplace_back(std::make_unique<network_region>(owner, owner.home_rail(turn_),
                                                                      distant_at(theirs), entry.requested))
                       .get();
    list(rank, entry.remote->home());
    entry.released_unit.store(theirs.unit, std::memory_order_release);  // Pairs with target::unit().
}

void region_set::signal(int rank, std::size_t word, std::uint64_t value, requester::then next) {
    const target& to = reach(rank);
    if (to.is_remote()) return to.remote->home().signal(to.key, word, {&value, 1}, next);
    requester* requests = to.requests.load(std::memory_order_acquire);
    if (requests != nullptr && requests->signal_if_busy(to.key, word, value)) return;
    // Pairs with the acquire of whoever awaits the word.
    to.words[word].store(value, std::memory_order_release);
}

void region_set::signal_loss(int rank, std::size_t word, std::uint64_t value) {
    const target& to = reach(rank);
    to.is_remote() ? to.remote->signal_on_every_rail(word, value)
                   : signal(rank, word, value, requester::then::goes_on);
}

std::uint64_t region_set::call(int rank, std::uint64_t selector) {
    const target& to = reach(rank);
    if (to.is_remote()) return to.remote->home().call(to.key, selector);
    return protocol_.on_words({to.words, protocol_.word_count}, selector, 0);
}

}  // namespace farside
