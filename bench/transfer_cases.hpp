// The cases that move data. Each timed operation has an effect of its own, which is checked afterwards.
#pragma once

#include <algorithm>

#include "trial.hpp"

namespace bench {

// Where the operations of a case go. Operation i moves `rows` rows of `width` words, `stride` apart, starting
// at word place(i) of the window.
struct plan {
    std::size_t count;
    std::size_t width = 1;
    std::size_t step = width;
    std::size_t rows = 1;
    std::size_t stride = 0;
    bool both_ranks = false;
    std::size_t wrap = ~std::size_t{0};

    std::size_t words() const { return rows * width; }
    std::size_t place(std::size_t index) const { return index * step & wrap; }
    // In the source buffer. It differs between the warm-up and the timed pass.
    std::size_t origin(std::size_t pass, std::size_t index) const {
        return pass * 8 + index * std::min<std::size_t>(words(), 8);
    }
    std::size_t window_words() const {
        return std::min((count - 1) * step, wrap) + (rows - 1) * stride + width + 8;
    }
    bool is_origin(int rank) const { return both_ranks || rank == 0; }

    // Calls visit(operation, word of the operation, word of the window).
    template <class Visit>
    void for_each_word(Visit visit) const {
        for (std::size_t index = 0; index < count; ++index) {
            for (std::size_t row = 0; row < rows; ++row) {
                for (std::size_t column = 0; column < width; ++column) {
                    visit(index, row * width + column, place(index) + row * stride + column);
                }
            }
        }
    }
};

// Compares the whole window, gaps included, with what the puts or accumulates of a plan should leave.
inline void check_window(trial& run, const plan& moves, bool accumulated, int origins = 1) {
    std::vector<word> model(moves.window_words());
    for (std::size_t index = 0; index < model.size(); ++index) model[index] = run.initial(run.rank, index);
    if (moves.is_origin(run.peer())) {
        moves.for_each_word([&](std::size_t index, std::size_t here, std::size_t there) {
            const word timed = run.source[moves.origin(1, index) + here];
            model[there] = accumulated
                               ? model[there] + origins * (run.source[moves.origin(0, index) + here] + timed)
                               : timed;
        });
    }
    run.with_own_memory([&] { run.expect(std::equal(model.begin(), model.end(), run.window.memory)); });
}

inline constexpr std::size_t read_shift = 8;  // The warm-up reads other words, so its results do not pass.

inline void check_reads(trial& run, const plan& moves) {
    if (!moves.is_origin(run.rank)) return;
    moves.for_each_word([&](std::size_t index, std::size_t here, std::size_t there) {
        run.expect(run.results[index * moves.words() + here] == run.initial(run.peer(), there + read_shift));
    });
}

// Calls operate(local buffer, displacement) for each operation, with a flush after every `batch`, or none if
// that is zero. The loop itself must cost little next to calls of a few nanoseconds.
template <class Operate>
[[gnu::noinline]] void run_pass(const trial& run, const plan& moves, std::size_t batch, word* local,
                                std::size_t local_step, MPI_Aint base, Operate operate) {
    const auto flush = run.mpi.Win_flush;
    const MPI_Win win = run.window.handle;
    const int peer = run.peer();
    const std::size_t step = moves.step * sizeof(word);
    const std::size_t wrap = moves.wrap * sizeof(word);
    const word* const end = local + moves.count * local_step;
    for (std::size_t position = 0; local != end;) {
        const word* const batch_end = batch == 0 ? end : local + batch * local_step;
        do {
            operate(local, base + static_cast<MPI_Aint>(position & wrap));
            position += step;
        } while ((local += local_step) != batch_end);
        if (batch != 0) flush(peer, win);
    }
}

template <class Write>
void time_writes(trial& run, const plan& moves, std::size_t batch, bool accumulated, Write write) {
    run.fill(moves.window_words());
    run.time_in_lock_all(moves.is_origin(run.rank), moves.count, [&](std::size_t pass) {
        run_pass(run, moves, batch, run.source + moves.origin(pass, 0), moves.origin(0, 1),
                 run.window.at(run.peer(), 0), write);
    });
    check_window(run, moves, accumulated);
}

template <class Read>
void time_reads(trial& run, const plan& moves, std::size_t batch, Read read) {
    run.fill(moves.window_words());
    run.time_in_lock_all(moves.is_origin(run.rank), moves.count, [&](std::size_t pass) {
        run_pass(run, moves, batch, run.results, moves.words(), run.window.at(run.peer(), pass * read_shift),
                 read);
    });
    check_reads(run, moves);
}

}  // namespace bench
