#include <fmt/core.h>

#include <bit>

#include "counter.hpp"
#include "transfer_cases.hpp"

namespace bench {
namespace {

constexpr std::size_t small_count = 1024;
constexpr std::size_t burst = 256;
constexpr std::size_t medium_bytes = 6 << 10;

// As many operations as fit side by side in the spare words.
plan contiguous(std::size_t bytes) {
    const std::size_t width = bytes / sizeof(word);
    return {.count = std::clamp<std::size_t>(spare_words / 2 / width, 1, small_count), .width = width};
}

void put(trial& run, const plan& moves, std::size_t batch) {
    const int count = static_cast<int>(moves.width);
    time_writes(
        run, moves, batch, false,
        [count, call = run.mpi.Put, peer = run.peer(), win = run.window.handle](word* from, MPI_Aint at) {
            call(from, count, MPI_DOUBLE, peer, at, count, MPI_DOUBLE, win);
        });
}

void get(trial& run, const plan& moves, std::size_t batch) {
    const int count = static_cast<int>(moves.width);
    time_reads(run, moves, batch,
               [count, call = run.mpi.Get, peer = run.peer(), win = run.window.handle](
                   word* to, MPI_Aint at) { call(to, count, MPI_DOUBLE, peer, at, count, MPI_DOUBLE, win); });
}

void accumulate(trial& run, const plan& moves, std::size_t batch) {
    const int count = static_cast<int>(moves.width);
    time_writes(run, moves, batch, true,
                [count, call = run.mpi.Accumulate, peer = run.peer(), win = run.window.handle](word* from,
                                                                                               MPI_Aint at) {
                    call(from, count, MPI_DOUBLE, peer, at, count, MPI_DOUBLE, MPI_SUM, win);
                });
}

// These two are Global Arrays' put and get.
void replace(trial& run, const plan& moves) {
    const int count = static_cast<int>(moves.width);
    time_writes(run, moves, 1, false, [&](word* from, MPI_Aint at) {
        run.mpi.Accumulate(from, count, MPI_DOUBLE, 1, at, count, MPI_DOUBLE, MPI_REPLACE, run.window.handle);
    });
}

void read_atomically(trial& run, const plan& moves) {
    const int count = static_cast<int>(moves.width);
    time_reads(run, moves, 1, [&](word* to, MPI_Aint at) {
        run.mpi.Get_accumulate(nullptr, 0, MPI_DOUBLE, to, count, MPI_DOUBLE, 1, at, count, MPI_DOUBLE,
                               MPI_NO_OP, run.window.handle);
    });
}

void request_get(trial& run) {
    time_reads(run, {small_count}, 0, [&](word* to, MPI_Aint at) {
        MPI_Request request = MPI_REQUEST_NULL;
        run.mpi.Rget(to, 1, MPI_DOUBLE, 1, at, 1, MPI_DOUBLE, run.window.handle, &request);
        run.mpi.Wait(&request, MPI_STATUS_IGNORE);
    });
}

void put_column(trial& run) {
    constexpr plan moves{.count = 128, .rows = 128, .stride = 136};
    MPI_Datatype column = MPI_DATATYPE_NULL;
    MPI_Type_vector(moves.rows, 1, moves.stride, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    time_writes(run, moves, 1, false, [&](word* from, MPI_Aint at) {
        run.mpi.Put(from, moves.rows, MPI_DOUBLE, 1, at, 1, column, run.window.handle);
    });
    run.mpi.Type_free(&column);
}

constexpr plan tiles{.count = 16, .width = 32, .rows = 32, .stride = 520};
constexpr int tile_words = tiles.width * tiles.rows;

MPI_Datatype make_tile(const calls& mpi) {
    const std::array<int, 2> matrix{tiles.rows, tiles.stride};
    const std::array<int, 2> tile{tiles.rows, tiles.width};
    const std::array<int, 2> corner{0, 0};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_subarray(2, matrix.data(), tile.data(), corner.data(), MPI_ORDER_C, MPI_DOUBLE, &type);
    mpi.Type_commit(&type);
    return type;
}

void accumulate_tile(trial& run) {
    time_writes(run, tiles, 1, true, [&](word* from, MPI_Aint at) {
        MPI_Datatype tile = make_tile(run.mpi);
        run.mpi.Accumulate(from, tile_words, MPI_DOUBLE, 1, at, 1, tile, MPI_SUM, run.window.handle);
        run.mpi.Type_free(&tile);
    });
}

// The part of that case which is the host's work, also on Farside.
void make_and_free_tile(trial& run) {
    run.time(run.rank == 0, tiles.count, [&](std::size_t /*pass*/) {
        for (std::size_t index = 0; index < tiles.count; ++index) {
            MPI_Datatype tile = make_tile(run.mpi);
            run.expect(run.mpi.Type_free(&tile) == MPI_SUCCESS);
        }
    });
}

void read_tile(trial& run) {
    MPI_Datatype tile = make_tile(run.mpi);
    time_reads(run, tiles, 1, [&](word* to, MPI_Aint at) {
        run.mpi.Get_accumulate(nullptr, 0, MPI_DOUBLE, to, tile_words, MPI_DOUBLE, 1, at, 1, tile, MPI_NO_OP,
                               run.window.handle);
    });
    run.mpi.Type_free(&tile);
}

// Runs epoch(put) for each of many small puts.
template <class Epoch>
void put_in_epochs(trial& run, const plan& moves, bool target_takes_part, Epoch epoch) {
    run.time(target_takes_part || moves.is_origin(run.rank), moves.count, [&](std::size_t pass) {
        for (std::size_t index = 0; index < moves.count; ++index) {
            epoch([&] {
                run.mpi.Put(run.source + moves.origin(pass, index), 1, MPI_DOUBLE, run.peer(),
                            run.window.at(run.peer(), index), 1, MPI_DOUBLE, run.window.handle);
            });
        }
    });
}

void lock_put_unlock(trial& run) {
    const plan moves{small_count};
    run.fill(moves.window_words());
    put_in_epochs(run, moves, false, [&](auto put_one) {
        run.mpi.Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, run.window.handle);
        put_one();
        run.mpi.Win_unlock(1, run.window.handle);
    });
    check_window(run, moves, false);
}

void put_and_fence(trial& run) {
    const plan moves{.count = small_count, .both_ranks = true};
    run.fill(moves.window_words());
    run.mpi.Win_fence(MPI_MODE_NOPRECEDE, run.window.handle);
    put_in_epochs(run, moves, true, [&](auto put_one) {
        put_one();
        run.mpi.Win_fence(0, run.window.handle);
    });
    run.mpi.Win_fence(MPI_MODE_NOSUCCEED, run.window.handle);
    check_window(run, moves, false);
}

void post_start_complete_wait(trial& run) {
    const plan moves{.count = small_count, .both_ranks = true};
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group peer = MPI_GROUP_NULL;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_excl(world, 1, &run.rank, &peer);
    run.fill(moves.window_words());
    put_in_epochs(run, moves, true, [&](auto put_one) {
        run.mpi.Win_post(peer, 0, run.window.handle);
        run.mpi.Win_start(peer, 0, run.window.handle);
        put_one();
        run.mpi.Win_complete(run.window.handle);
        run.mpi.Win_wait(run.window.handle);
    });
    check_window(run, moves, false);
    MPI_Group_free(&peer);
    MPI_Group_free(&world);
}

void fetch_and_add(trial& run, bool both_ranks) {
    const counter shared{run};
    const bool active = both_ranks || run.rank == 0;
    const std::size_t count = both_ranks ? 4 * small_count : small_count;
    std::vector<std::int64_t> tickets(active ? 2 * count : 0);
    run.time_in_lock_all(active, count, [&](std::size_t pass) {
        for (std::size_t index = 0; index < count; ++index) shared.draw(&tickets[pass * count + index]);
    });
    shared.check(tickets);
}

void compare_and_swap(trial& run) {
    const counter shared{run};
    std::vector<std::int64_t> tickets(run.rank == 0 ? 2 * small_count : 0);
    run.time_in_lock_all(run.rank == 0, small_count, [&](std::size_t pass) {
        for (std::size_t index = pass * small_count; index < (pass + 1) * small_count; ++index) {
            const std::int64_t expected = shared.first + static_cast<std::int64_t>(index);
            const std::int64_t next = expected + 1;
            run.mpi.Compare_and_swap(&next, &expected, &tickets[index], MPI_INT64_T, 1, run.window.at(1, 0),
                                     run.window.handle);
            run.mpi.Win_flush(1, run.window.handle);
        }
    });
    shared.check(tickets);
}

void fetch_and_add_on_busy_target(trial& run) {
    using namespace std::chrono_literals;
    using clock = std::chrono::steady_clock;
    const counter shared{run};
    std::vector<std::int64_t> tickets(run.rank == 0 ? small_count : 0);
    run.mpi.Win_lock_all(0, run.window.handle);
    run.mpi.Barrier(MPI_COMM_WORLD);
    if (run.rank == 0) {
        for (const auto left_barrier = clock::now() + 200us; clock::now() < left_barrier;) {
        }
        const auto start = clock::now();
        std::size_t drawn = 0;
        // A host may take a millisecond over each, so the clock is read now and then.
        do {
            shared.draw(&tickets[drawn++]);
        } while (drawn < tickets.size() && (!std::has_single_bit(drawn) || clock::now() - start < 4ms));
        run.ns = std::chrono::duration<double, std::nano>{clock::now() - start}.count() /
                 static_cast<double>(drawn);
        tickets.resize(drawn);
        MPI_Send(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
        for (int told = 0; told == 0; run.mpi.Iprobe(0, 0, MPI_COMM_WORLD, &told, MPI_STATUS_IGNORE)) {
            for (const auto until = clock::now() + 1ms; clock::now() < until;) {
            }
        }
        run.mpi.Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    run.mpi.Win_unlock_all(run.window.handle);
    run.mpi.Barrier(MPI_COMM_WORLD);
    shared.check(tickets);
}

void flush_nothing(trial& run) {
    constexpr std::size_t count = 16 * small_count;
    run.time_in_lock_all(run.rank == 0, count, [&](std::size_t /*pass*/) {
        int failures = 0;
        for (std::size_t index = 0; index < count; ++index) {
            failures |= run.mpi.Win_flush_local_all(run.window.handle);
        }
        run.expect(failures == MPI_SUCCESS);
    });
}

template <auto Run, class... Args>
auto with(Args... arguments) {
    return [=](trial& run) { Run(run, arguments...); };
}

}  // namespace

// The ranks take turns: put a word, flush, raise the peer's flag, flush. The peer polls its flag.
void hand_over_with_flag(trial& run) {
    constexpr std::size_t turns = 512;
    constexpr std::size_t data = 16;
    const MPI_Win win = run.window.handle;
    run.fill(data + 1);
    run.time_in_lock_all(true, turns, [&](std::size_t pass) {
        for (std::size_t turn = pass * turns; turn < (pass + 1) * turns; ++turn) {
            const auto raised = static_cast<std::int64_t>(turn + 1);
            if (turn % 2 == static_cast<std::size_t>(run.rank)) {
                const int peer = run.peer();
                run.mpi.Put(run.source + turn, 1, MPI_DOUBLE, peer, run.window.at(peer, data), 1, MPI_DOUBLE,
                            win);
                run.mpi.Win_flush(peer, win);
                run.mpi.Accumulate(&raised, 1, MPI_INT64_T, peer, run.window.at(peer, 0), 1, MPI_INT64_T,
                                   MPI_REPLACE, win);
                run.mpi.Win_flush(peer, win);
                continue;
            }
            for (std::int64_t flag = 0; flag != raised; run.mpi.Win_flush(run.rank, win)) {
                run.mpi.Fetch_and_op(nullptr, &flag, MPI_INT64_T, run.rank, run.window.at(run.rank, 0),
                                     MPI_NO_OP, win);
            }
            run.mpi.Win_sync(win);
            run.expect(run.window.memory[data] == run.source[turn]);
        }
    });
}

void short_lived_windows(trial& run, std::size_t count) {
    constexpr std::size_t words = 64;
    run.time(true, count, [&](std::size_t pass) {
        for (std::size_t index = pass * count; index < (pass + 1) * count; ++index) {
            const test_window brief{run.mpi, run.flavor, words};
            std::fill_n(brief.memory, words, run.initial(run.rank, index));
            run.mpi.Win_fence(MPI_MODE_NOPRECEDE, brief.handle);
            run.mpi.Put(run.source + index, 1, MPI_DOUBLE, run.peer(), brief.at(run.peer(), 0), 1, MPI_DOUBLE,
                        brief.handle);
            run.mpi.Win_fence(MPI_MODE_NOSUCCEED, brief.handle);
            run.expect(brief.memory[0] == run.source[index] &&
                       brief.memory[1] == run.initial(run.rank, index));
        }
    });
}

void put_and_flush(trial& run, std::size_t bytes) { put(run, contiguous(bytes), 1); }

std::vector<bench_case> all_cases(const std::vector<std::size_t>& further_sizes) {
    constexpr plan small{small_count};
    constexpr plan scattered{.count = small_count, .step = 2654435761, .both_ranks = true, .wrap = 8191};
    constexpr std::size_t each = 1;
    std::vector<bench_case> cases{
        {"Small put, then flush", with<put>(small, each)},
        {"Small get, then flush", with<get>(small, each)},
        {"Small Rget, then wait", request_get},
        {"Small accumulate, then flush", with<accumulate>(small, each)},
        {"Fetch-and-add, then flush", with<fetch_and_add>(false)},
        {"Compare-and-swap, then flush", compare_and_swap},
        {"Small puts, 256 per flush", with<put>(small, burst)},
        {"Small gets, 256 per flush", with<get>(small, burst)},
        {"Scattered accumulates from both ranks", with<accumulate>(scattered, burst)},
        {"Both ranks add to one counter", with<fetch_and_add>(true)},
        {"Put of 6 KB", with<put>(contiguous(medium_bytes), each)},
        {"Accumulate of 6 KB", with<accumulate>(contiguous(medium_bytes), each)},
        {"Put of 3 MB", with<put>(contiguous(large_bytes), each)},
        {"Get of 3 MB", with<get>(contiguous(large_bytes), each)},
        {"Accumulate of 3 MB", with<accumulate>(contiguous(large_bytes), each)},
        {"Put into a matrix column", put_column},
        {"Accumulate into a tile, with a new datatype", accumulate_tile},
        {"Read a tile with Get_accumulate(NO_OP)", read_tile},
        {"Lock, put, unlock", lock_put_unlock},
        {"Put and fence", put_and_fence},
        {"Post, start, put, complete, wait", post_start_complete_wait},
        {"Hand data over with a flag", hand_over_with_flag},
        {"Fetch-and-add on a busy target", fetch_and_add_on_busy_target},
        {"Create, fill, use once and free a window", with<short_lived_windows>(std::size_t{8})},
        {"Small accumulates, 256 per flush", with<accumulate>(small, burst), false},
        {"Win_flush_local_all with nothing pending", flush_nothing, false},
        {"Make and free the tile's datatype", make_and_free_tile, false},
    };
    for (const std::size_t bytes : further_sizes) {
        const plan moves = contiguous(bytes);
        const std::size_t moved = moves.width * sizeof(word);
        cases.push_back({fmt::format("Put of {} bytes", moved), with<put>(moves, each), false});
        cases.push_back({fmt::format("Get of {} bytes", moved), with<get>(moves, each), false});
        cases.push_back({fmt::format("Accumulate of {} bytes", moved), with<accumulate>(moves, each), false});
        if (moved < 1 << 20) continue;
        cases.push_back({fmt::format("Accumulate(REPLACE) of {} bytes", moved), with<replace>(moves), false});
        cases.push_back(
            {fmt::format("Get_accumulate(NO_OP) of {} bytes", moved), with<read_atomically>(moves), false});
    }
    for (bench_case& added : extension_cases(further_sizes)) cases.push_back(std::move(added));
    return cases;
}

}  // namespace bench
