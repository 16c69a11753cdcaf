// The sweep's many windows and many regions. Each pair of cases does the same, and times different parts.
#include <deque>
#include <numeric>
#include <random>

#include "sweep.hpp"

namespace bench {
namespace {

// Collective.
bool is_refused(trial& run, bool here) {
    MPI_Allreduce(&here, &run.was_refused, 1, MPI_C_BOOL, MPI_LOR, MPI_COMM_WORLD);
    return run.was_refused;
}

void put_one(const trial& run, std::size_t value, MPI_Aint at, MPI_Win win) {
    run.mpi.Put(run.source + value, 1, MPI_DOUBLE, 1, at, 1, MPI_DOUBLE, win);
    run.mpi.Win_flush(1, win);
}

bool has_one_put(const trial& run, const word* memory, std::size_t index) {
    return memory[0] == run.source[index + 1] && memory[1] == run.initial(1, index);
}

void many_windows(trial& run, bool times_puts) {
    constexpr std::size_t count = 2000;
    constexpr std::size_t words = 8;
    std::deque<test_window> windows;
    run.mpi.Barrier(MPI_COMM_WORLD);
    auto start = steady::now();
    while (windows.size() < count && windows.emplace_back(run.mpi, run.flavor, words).was_made()) {
    }
    const auto making = steady::now() - start;
    if (is_refused(run, !windows.back().was_made())) return;

    for (std::size_t index = 0; index < count; ++index) {
        run.mpi.Win_lock(MPI_LOCK_SHARED, 1, 0, windows[index].handle);
        std::fill_n(windows[index].memory, words, run.initial(1, index));
        run.mpi.Win_sync(windows[index].handle);
    }
    run.mpi.Barrier(MPI_COMM_WORLD);
    run.time(run.rank == 0, count, [&](std::size_t pass) {
        std::size_t value = pass;
        for (const test_window& each : windows) put_one(run, value++, each.at(1, 0), each.handle);
    });
    for (std::size_t index = 0; index < count; ++index) {
        run.mpi.Win_sync(windows[index].handle);
        run.expect(run.rank == 0 || has_one_put(run, windows[index].memory, index));
        run.mpi.Win_unlock(1, windows[index].handle);
    }
    run.mpi.Barrier(MPI_COMM_WORLD);

    start = steady::now();
    while (!windows.empty()) windows.pop_front();
    if (!times_puts) run.ns = ns_each(making + (steady::now() - start), count);
}

void many_regions(trial& run, bool times_puts) {
    constexpr std::size_t count = 10'000;
    constexpr std::size_t stride = 1024;  // Two pages, or a host could merge them.
    const MPI_Win win = run.window.handle;
    const std::size_t wanted = run.rank == 1 ? count : 0;
    const auto region = [&](std::size_t index) { return run.results + index * stride; };
    for (std::size_t index = 0; index < wanted; ++index) std::fill_n(region(index), 2, run.initial(1, index));
    std::vector<std::size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::minstd_rand{1});
    MPI_Aint base = 0;
    MPI_Get_address(run.results, &base);
    MPI_Bcast(&base, 1, MPI_AINT, 1, MPI_COMM_WORLD);

    run.mpi.Win_set_errhandler(win, MPI_ERRORS_RETURN);
    std::size_t attached = 0;
    auto start = steady::now();
    while (attached < wanted && run.mpi.Win_attach(win, region(attached), 64) == MPI_SUCCESS) ++attached;
    const auto attaching = steady::now() - start;
    run.mpi.Win_set_errhandler(win, MPI_ERRORS_ARE_FATAL);

    if (!is_refused(run, attached < wanted)) {
        run.time_in_lock_all(run.rank == 0, count, [&](std::size_t pass) {
            for (const std::size_t index : order) {
                put_one(run, index + pass, base + static_cast<MPI_Aint>(index * stride * sizeof(word)), win);
            }
        });
        run.with_own_memory([&] {
            for (std::size_t index = 0; index < wanted; ++index) {
                run.expect(has_one_put(run, region(index), index));
            }
        });
    }
    start = steady::now();
    for (std::size_t index = 0; index < attached; ++index) run.mpi.Win_detach(win, region(index));
    if (!times_puts) run.ns = ns_each(attaching + (steady::now() - start), count);
}

}  // namespace

void add_scale_cases(std::vector<bench_case>& cases) {
    const auto add = [&](const char* name, void (*body)(trial&, bool), bool times_puts) {
        cases.push_back({.name = name,
                         .run = [=](trial& run) { body(run, times_puts); },
                         .needs_dynamic_window = body == many_regions});
    };
    add("Many: make and free 2000 windows", many_windows, false);
    add("Many: put and flush on 2000 windows in turn", many_windows, true);
    add("Many: attach and detach 10000 regions", many_regions, false);
    add("Many: put and flush on 10000 regions at random", many_regions, true);
}

}  // namespace bench
