#include "window/tallies.hpp"

#include "window/word_service.hpp"
#include "window/words.hpp"

namespace farside {

tallies::fresh_set tallies::prepare(std::int64_t count) const {
    if (count < 0 || count > tally::most) {
        fail(errc::counter, "{} counters are asked for. Ask for 0 to {}.", count, tally::most);
    }
    fresh_set fresh{shm::arena::instance().allocate(static_cast<std::size_t>(count) * sizeof(tally)),
                    static_cast<std::uint32_t>(count)};
    // A neighbour that cannot map them asks this process instead.
    if (regions_.neighbours().size() > 1 &&
        shm::segment_of(shm::arena::instance().locate(fresh.own.get(), 1)) != 0) {
        runtime::get().waiting().start_agent();
    }
    fresh.heard = sparse_array<relaxed<std::uint32_t>>{static_cast<std::size_t>(regions_.size())};
    return fresh;
}

void tallies::replace(fresh_set& fresh) {
    std::swap(set_, fresh);
    distant_.clear();
    regions_.expose_tallies({reinterpret_cast<tally*>(set_.own.get()), set_.count});
    std::atomic<std::uint64_t>* own_words = regions_.own().words;
    own_words[words::tally_count].store(set_.count, std::memory_order_relaxed);
    own_words[words::tally_place].store(
        static_cast<std::uint64_t>(shm::arena::instance().locate(set_.own.get(), 1)),
        std::memory_order_relaxed);
}

std::uint32_t tallies::count_at(int rank) {
    const target& owner = regions_[rank];
    if (!owner.is_remote()) {
        return static_cast<std::uint32_t>(owner.words[words::tally_count].load(std::memory_order_relaxed));
    }
    if (!set_.own) return 0;
    relaxed<std::uint32_t>& heard = set_.heard[static_cast<std::size_t>(rank)];
    if (heard.get() == 0) {
        heard.set(static_cast<std::uint32_t>(read_word(regions_, rank, words::tally_count)) + 1);
    }
    return heard.get() - 1;
}

tally* tallies::find(int rank, int index) {
    if (const std::uint32_t count = count_at(rank); static_cast<std::uint32_t>(index) >= count) [[unlikely]] {
        fail(errc::counter,
             "there is no counter {}, since rank {} has {}. Check the index, and Farside_Win_set_num_notify.",
             index, rank, count);
    }
    const target& owner = regions_[rank];
    if (owner.is_remote()) return nullptr;
    const shm::place first{owner.words[words::tally_place].load(std::memory_order_relaxed)};
    if (shm::segment_of(first) == 0) [[likely]] {
        return owner.owner->memory().in_first_segment<tally>(first) + index;
    }
    tally* all = map_distant(rank, first);
    return all != nullptr ? all + index : nullptr;
}

tally* tallies::map_distant(int rank, shm::place first) {
    const std::lock_guard guard{distant_lock_};
    const auto [known, is_new] = distant_.try_emplace(rank);
    try {
        if (is_new) known->second = regions_[rank].owner->memory().hold<tally>(first);
    } catch (const error&) {
        regions_.notify_by_request(rank);
    }
    return known->second.get();
}

}  // namespace farside
