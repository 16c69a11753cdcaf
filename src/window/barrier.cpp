#include "window/barrier.hpp"

#include <algorithm>
#include <bit>

#include "window/word_service.hpp"
#include "window/words.hpp"

namespace farside {
namespace {

struct barrier_signal {
    std::uint32_t number : 31;
    std::uint32_t flag : 1;
    std::uint32_t failure;  // The error's code, and above it the rank; zero if there is none.

    static constexpr unsigned rank_shift = 8;

    void add(int rank, const error& own) {
        failure = std::max(
            failure, static_cast<std::uint32_t>(rank) << rank_shift | static_cast<std::uint32_t>(own.code()));
    }
};

}  // namespace

void barrier::note_arrival(std::uint64_t number) const {
    regions_.own().words[words::arrivals].store(number, std::memory_order_relaxed);
}

bool barrier::all_have_arrived() const {
    for (int rank = 0; rank < regions_.size(); ++rank) {
        if (regions_.call(rank, selector_for(service::read_word, words::arrivals)) <= number_) return false;
    }
    return true;
}

// By dissemination: in round r, each rank signals the one 2^r further on.
bool barrier::pass(std::optional<error> failure, bool flag) {
    const int size = regions_.size();
    note_arrival(++number_);
    barrier_signal known{static_cast<std::uint32_t>(number_) & 0x7fffffff, flag, 0};
    if (failure) known.add(regions_.rank(), *failure);
    // A rank that has lost a peer waits no more, but still tells those who wait for it.
    bool has_lost = false;
    const auto unless_lost = [&](auto step) {
        try {
            step();
        } catch (const error& loss) {
            if (!std::exchange(has_lost, true)) known.add(regions_.rank(), failure.emplace(loss));
        }
    };

    // The rank that is waited for may itself be waiting for a signal that never came.
    const auto check_deliveries = [&] {
        regions_.for_each_remote([](const network_region& each) { each.check_delivery(); });
    };

    // Both pair with the fences of execute(), for the caller's loads and stores in its own window.
    fence(std::memory_order_release);
    for (std::size_t round = 0; round < words::barrier_rounds(size); ++round) {
        const std::size_t word = words::barrier(round, number_);
        const int ahead = regions_.rank() + (1 << round);
        const int next = ahead < size ? ahead : ahead - size;
        const int previous = regions_.rank() - (1 << round);
        unless_lost([&] {
            const auto news = std::bit_cast<std::uint64_t>(known);
            if (failure && failure->code() == errc::network) return regions_.signal_loss(next, word, news);
            regions_.signal(next, word, news, requester::then::completes);
        });
        if (has_lost) continue;
        unless_lost([&] {
            barrier_signal heard{};
            regions_.await(
                previous < 0 ? previous + size : previous,
                round == 0 ? "{} to make the same call" : "{} and the ranks before it",
                [&] {
                    // Pairs with the release in region_set::signal(), or in the executor.
                    heard = std::bit_cast<barrier_signal>(
                        regions_.own().words[word].load(std::memory_order_acquire));
                    // A rank that has lost a peer may have run ahead.
                    return ((heard.number - known.number) & 0x40000000) == 0;
                },
                check_deliveries);
            known.flag |= heard.flag;
            known.failure = std::max(known.failure, heard.failure);
        });
    }
    fence(std::memory_order_acquire);

    if (known.failure != 0) [[unlikely]] {
        fail_together(failure, static_cast<errc>(known.failure % (1 << barrier_signal::rank_shift)),
                      static_cast<int>(known.failure >> barrier_signal::rank_shift));
    }
    return known.flag != 0;
}

}  // namespace farside
