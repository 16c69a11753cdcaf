// What Farside adds to MPI, each beside what a program would do without it.
#include <farside/mpi_ext.h>
#include <fmt/core.h>

#include <algorithm>

#include "trial.hpp"

namespace bench {
namespace {

constexpr std::size_t turns = 512;

// The ranks take turns in handing data over. The receiver checks its first and last words.
template <class Give, class Take>
void take_turns(trial& run, std::size_t words, Give give, Take take) {
    run.fill(words);
    run.time_in_lock_all(true, turns, [&](std::size_t pass) {
        for (std::size_t turn = pass * turns; turn < (pass + 1) * turns; ++turn) {
            if (turn % 2 == static_cast<std::size_t>(run.rank)) {
                give(run.source + turn);
                continue;
            }
            take(static_cast<MPI_Count>(turn / 2 + 1));
            run.expect(run.window.memory[0] == run.source[turn] &&
                       run.window.memory[words - 1] == run.source[turn + words - 1]);
        }
    });
}

void hand_over_with_notification(trial& run, std::size_t words) {
    const MPI_Win win = run.window.handle;
    const int count = static_cast<int>(words);
    Farside_Win_set_num_notify(win, MPI_INFO_NULL, 1);
    take_turns(
        run, words,
        [&](const word* data) {
            Farside_Put_notify(data, count, MPI_DOUBLE, run.peer(), run.window.at(run.peer(), 0), count,
                               MPI_DOUBLE, 0, win);
        },
        [&](MPI_Count so_far) { Farside_Win_wait_notify(win, 0, so_far, nullptr); });
}

void hand_over_with_message(trial& run, std::size_t words) {
    const int count = static_cast<int>(words);
    take_turns(
        run, words,
        [&](const word* data) { MPI_Send(data, count, MPI_DOUBLE, run.peer(), 0, MPI_COMM_WORLD); },
        [&](MPI_Count /*so_far*/) {
            run.mpi.Recv(run.window.memory, count, MPI_DOUBLE, run.peer(), 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
        });
}

}  // namespace

std::vector<bench_case> extension_cases(const std::vector<std::size_t>& further_sizes) {
    std::vector<bench_case> cases{{"Notified put, against a flag",
                                   [](trial& run) { hand_over_with_notification(run, 1); }, false,
                                   hand_over_with_flag}};
    for (const std::size_t words : {1U, 64U, 768U, 8192U}) {
        cases.push_back({fmt::format("Notified put of {} bytes, against a message", words * sizeof(word)),
                         [words](trial& run) { hand_over_with_notification(run, words); }, false,
                         [words](trial& run) { hand_over_with_message(run, words); }});
    }
    std::vector<std::size_t> sizes{large_bytes};
    std::copy_if(further_sizes.begin(), further_sizes.end(), std::back_inserter(sizes),
                 [](std::size_t bytes) { return bytes >= 64 << 10; });
    for (const std::size_t bytes : sizes) {
        const auto put = [bytes](trial& run) { put_and_flush(run, bytes); };
        const std::string size =
            bytes == large_bytes ? "3 MB" : fmt::format("{} bytes", bytes / sizeof(word) * sizeof(word));
        cases.push_back({"Strongly ordered put of " + size, put, false, put, true});
    }
    return cases;
}

}  // namespace bench
