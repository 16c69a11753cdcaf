#include "window/barrier.hpp"

#include <algorithm>
#include <bit>

#include "window/words.hpp"

namespace farside {
namespace {

struct barrier_signal {
    std::uint32_t number;
    std::uint32_t failure;  // The error's code, and above it the rank; zero if there is none.

    static constexpr unsigned rank_shift = 8;
};

}  // namespace

void barrier::note_arrival(std::uint64_t number) const {
    regions_.own().words[words::arrivals].store(number, std::memory_order_relaxed);
}

bool barrier::all_have_arrived() const {
    for (int rank = 0; rank < regions_.size(); ++rank) {
        if (regions_[rank].words[words::arrivals].load(std::memory_order_relaxed) <= number_) return false;
    }
    return true;
}

// By dissemination: in round r, each rank signals the one 2^r further on.
void barrier::pass(const std::optional<error>& failure) {
    const int size = regions_.size();
    note_arrival(++number_);
    barrier_signal known{static_cast<std::uint32_t>(number_), 0};
    if (failure) {
        known.failure = static_cast<std::uint32_t>(regions_.rank()) << barrier_signal::rank_shift |
                        static_cast<std::uint32_t>(failure->code());
    }

    // Both pair with the fences of execute(), for the caller's loads and stores in its own window.
    fence(std::memory_order_release);
    for (std::size_t round = 0; round < words::barrier_rounds(size); ++round) {
        const std::size_t word = words::barrier(round, number_);
        const int next = regions_.rank() + (1 << round);
        regions_.signal(next < size ? next : next - size, word, std::bit_cast<std::uint64_t>(known));
        barrier_signal heard{};
        progress_.wait_until([&] {
            // Pairs with the release in region_set::signal(), or in the executor.
            heard = std::bit_cast<barrier_signal>(regions_.own().words[word].load(std::memory_order_acquire));
            return heard.number == known.number;
        });
        known.failure = std::max(known.failure, heard.failure);
    }
    fence(std::memory_order_acquire);

    if (known.failure != 0) [[unlikely]] {
        fail_together(failure, static_cast<errc>(known.failure % (1 << barrier_signal::rank_shift)),
                      static_cast<int>(known.failure >> barrier_signal::rank_shift));
    }
}

}  // namespace farside
