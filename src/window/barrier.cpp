#include "window/barrier.hpp"

#include "window/word_service.hpp"
#include "window/words.hpp"

namespace farside {

void barrier::note_arrival(std::uint64_t number) const {
    regions_.own().words[words::arrivals].store(number, std::memory_order_relaxed);
}

bool barrier::all_have_arrived() const {
    for (int rank = 0; rank < regions_.size(); ++rank) {
        if (read_word(regions_, rank, words::arrivals) <= number_) return false;
    }
    return true;
}

bool barrier::pass(std::optional<error> failure, bool flag) {
    note_arrival(++number_);
    const auto tell = [&](const step& next, std::uint64_t news, bool has_lost) {
        const std::size_t word = words::barrier(next, number_);
        if (has_lost) return regions_.signal_loss(next.rank, word, news);
        regions_.signal(next.rank, word, news, requester::then::completes);
    };
    // The rank that is waited for may itself be waiting for a signal that never came.
    const auto check_deliveries = [&] {
        regions_.for_each_remote([](const network_region& each) { each.check_delivery(); });
    };
    const auto hear = [&](const step& next, tidings known) {
        const std::atomic<std::uint64_t>& word = regions_.own().words[words::barrier(next, number_)];
        return regions_.members().hear(next, word, known, check_deliveries);
    };

    // Both pair with the fences of execute(), for the caller's loads and stores in its own window.
    fence(std::memory_order_release);
    const unsigned flags = take_steps(regions_.members().steps(), regions_.rank(),
                                      tidings::of(number_, flag ? 1 : 0), std::move(failure), tell, hear);
    fence(std::memory_order_acquire);
    return flags != 0;
}

}  // namespace farside
