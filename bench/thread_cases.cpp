// The sweep's threads, all of rank 0 and on one window. Times are per operation of one thread, while the
// others do the same.
#include <fmt/core.h>

#include <latch>
#include <thread>

#include "counter.hpp"
#include "sweep.hpp"

namespace bench {
namespace {

// Each thread calls operate(pass, index) for `each` indices of its own. Starting the threads is not timed.
void time_threads(trial& run, std::size_t threads, std::size_t each,
                  const std::function<void(std::size_t, std::size_t)>& operate) {
    std::vector<steady::time_point> starts(threads);
    std::vector<steady::time_point> ends(threads);
    run.time_in_lock_all(run.rank == 0, each, [&](std::size_t pass) {
        std::latch ready{static_cast<std::ptrdiff_t>(threads)};
        std::vector<std::thread> team;
        for (std::size_t own = 0; own < threads; ++own) {
            team.emplace_back([&, own] {
                ready.arrive_and_wait();
                starts[own] = steady::now();
                for (std::size_t index = own * each; index < (own + 1) * each; ++index) operate(pass, index);
                ends[own] = steady::now();
            });
        }
        for (std::thread& member : team) member.join();
    });
    run.ns = ns_each(
        *std::max_element(ends.begin(), ends.end()) - *std::min_element(starts.begin(), starts.end()), each);
}

void move_in_threads(trial& run, std::size_t threads, verb what, std::size_t width) {
    within_time(run, large_bytes / sizeof(word) / std::max<std::size_t>(width, 4) / threads,
                [&](std::size_t each) {
                    const plan moves{threads * each, width};
                    run.fill(moves.window_words());
                    time_threads(run, threads, each, [&](std::size_t pass, std::size_t index) {
                        issue_planned(run, what, moves, pass, index);
                        run.mpi.Win_flush(1, run.window.handle);
                    });
                    check_planned(run, what, moves);
                });
}

void draw_in_threads(trial& run, std::size_t threads) {
    within_time(run, 65536 / threads, [&](std::size_t each) {
        const counter shared{run};
        std::vector<std::int64_t> tickets(run.rank == 0 ? 2 * threads * each : 0);
        time_threads(run, threads, each, [&](std::size_t pass, std::size_t index) {
            shared.draw(&tickets[pass * threads * each + index]);
        });
        shared.check(tickets);
    });
}

}  // namespace

std::vector<bench_case> thread_cases(std::size_t threads) {
    std::vector<bench_case> cases;
    for (const std::size_t width : {1U, 1000U}) {
        for (const verb what : {verb::put, verb::get}) {
            cases.push_back({fmt::format("Threads: {}, {}, then flush", threads, name_of(what, width)),
                             [=](trial& run) { move_in_threads(run, threads, what, width); }});
        }
    }
    cases.push_back({fmt::format("Threads: {}, Fetch-and-add, then flush", threads),
                     [=](trial& run) { draw_in_threads(run, threads); }});
    return cases;
}

}  // namespace bench
