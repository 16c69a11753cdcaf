// Which rails carry what. Each test has a job of its own, on the hosts that tests/jobs/network.cmake gives
// it.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <numeric>
#include <sstream>

#include "words.hpp"

namespace {

using testing::Each;
using testing::Gt;

// What this host has sent and received on each interface that is named rail<number>.
std::vector<long> bytes_on_rails() {
    std::vector<long> bytes;
    std::ifstream table{"/proc/self/net/dev"};
    for (std::string line; std::getline(table, line);) {
        std::istringstream fields{line};
        std::string name;
        std::array<long, 9> counters{};
        fields >> name;
        if (!name.starts_with("rail")) continue;
        for (long& each : counters) fields >> each;
        const std::size_t number = std::stoul(name.substr(4));
        bytes.resize(std::max(bytes.size(), number + 1));
        bytes[number] = counters.front() + counters.back();
    }
    return bytes;
}

template <class Work>
std::vector<long> carried_by(Work work) {
    const std::vector<long> before = bytes_on_rails();
    work();
    std::vector<long> bytes = bytes_on_rails();
    std::transform(bytes.begin(), bytes.end(), before.begin(), bytes.begin(), std::minus{});
    return bytes;
}

constexpr int large_count = 1 << 20;
constexpr long large_bytes = large_count * sizeof(long);

// Rank 0 moves data to rank 1 and back in each of four ways, and checks what each rail has carried.
template <class Check>
void move_in_every_way(Check check) {
    const test_window window{flavor::created, large_bytes};
    const lock_all_epoch epoch{window};
    if (world_rank() != 0) return;
    std::vector<long> sent(large_count);
    std::vector<long> back(large_count);
    const auto flushed = [&](auto operation) {
        return carried_by([&] { operation(), MPI_Win_flush(1, window); });
    };
    for (const long first : {1L, 7L * large_count}) {
        const bool is_atomic = first > 1;
        std::iota(sent.begin(), sent.end(), first);
        check(flushed([&] {
            is_atomic ? MPI_Accumulate(sent.data(), large_count, MPI_LONG, 1, 0, large_count, MPI_LONG,
                                       MPI_REPLACE, window)
                      : MPI_Put(sent.data(), large_count, MPI_LONG, 1, 0, large_count, MPI_LONG, window);
        }));
        check(flushed([&] {
            is_atomic ? MPI_Get_accumulate(nullptr, 0, MPI_LONG, back.data(), large_count, MPI_LONG, 1, 0,
                                           large_count, MPI_LONG, MPI_NO_OP, window)
                      : MPI_Get(back.data(), large_count, MPI_LONG, 1, 0, large_count, MPI_LONG, window);
        }));
        ASSERT_TRUE(back == sent);
    }
}

TEST(Rails, AllCarryBulkData) {
    move_in_every_way([](const std::vector<long>& bytes) {
        ASSERT_EQ(bytes.size(), 4);
        EXPECT_THAT(bytes, Each(Gt(large_bytes / 10)));
    });
}

TEST(Rails, OnlyTheSecondCarriesData) {
    move_in_every_way([](const std::vector<long>& bytes) {
        EXPECT_GT(bytes.at(1), large_bytes);
        EXPECT_LT(std::accumulate(bytes.begin(), bytes.end(), -bytes[1]), 20'000);
    });
}

TEST(Rails, ASlowFirstOneCarriesLittle) {
    move_in_every_way([](const std::vector<long>& bytes) { EXPECT_LT(bytes.at(0), bytes.at(1) / 4); });
}

// Returns the rail that has carried a burst of atomics.
std::size_t home_of(const test_window& window, int rank) {
    const std::vector<long> bytes = carried_by([&] {
        for (int round = 0; round < 300; ++round) fetch(window, rank, 0);
    });
    const auto most = std::max_element(bytes.begin(), bytes.end());
    EXPECT_GT(*most, std::accumulate(bytes.begin(), bytes.end(), 0L) * 3 / 4);
    return static_cast<std::size_t>(most - bytes.begin());
}

// A rail that is slow to connect joins at a later large transfer.
void meet_on_all_rails() {
    const test_window window{flavor::created, 1 << 16};
    const lock_all_epoch epoch{window};
    const std::vector<char> data(1 << 16);
    for (int round = 0; round < 20; ++round) {
        for (int rank = 0; rank < world_size(); ++rank) {
            if (round < 3) MPI_Put(data.data(), 1 << 15, MPI_CHAR, rank, 0, 1 << 15, MPI_CHAR, window);
        }
        MPI_Win_flush_all(window);
        barrier();
    }
}

TEST(Rails, WindowsTakeTurnsAtBeingHome) {
    meet_on_all_rails();
    std::vector<long> times_home(bytes_on_rails().size());
    for (std::size_t turn = 0; turn < times_home.size(); ++turn) {
        const test_window window{flavor::created, sizeof(long)};
        const lock_all_epoch epoch{window};
        if (world_rank() == 0) ++times_home[home_of(window, 1)];
    }
    EXPECT_THAT(times_home, Each(world_rank() == 0 ? 1 : 0));
}

// Rank 0 writes to rank 1 over a slow and a fast rail, and tells rank 2 on the fast one. Rank 2 reads on
// either.
TEST(Rails, G1DataFlushedOnOneIsSeenByARankThatHearsOfItOnAnother) {
    constexpr int count = 30'000;
    meet_on_all_rails();
    const std::array<test_window, 2> windows{test_window{flavor::created, (count + 1) * sizeof(long)},
                                             test_window{flavor::created, (count + 1) * sizeof(long)}};
    const lock_all_epoch first{windows[0]};
    const lock_all_epoch second{windows[1]};
    std::size_t on_slow = 0;
    std::size_t on_fast = 0;
    if (world_rank() == 0) {
        on_slow = home_of(windows[0], 1) == 1 ? 0 : 1;
        on_fast = home_of(windows[0], 2) == 0 ? 0 : 1;
        ASSERT_EQ(home_of(windows[on_slow], 1), 1);
        ASSERT_EQ(home_of(windows[on_fast], 2), 0);
    }
    MPI_Bcast(&on_slow, sizeof on_slow, MPI_BYTE, 0, MPI_COMM_WORLD);
    MPI_Bcast(&on_fast, sizeof on_fast, MPI_BYTE, 0, MPI_COMM_WORLD);
    const test_window& data = windows[on_slow];
    const test_window& flags = windows[on_fast];
    for (long round = 1; round <= 30; ++round) {
        const int size = round % 2 == 0 ? count : 3000;  // Striped, or on the slow rail alone.
        std::vector<long> values(static_cast<std::size_t>(size), round);
        if (world_rank() == 0) {
            MPI_Put(values.data(), size, MPI_LONG, 1, sizeof(long), size, MPI_LONG, data);
            MPI_Win_flush(1, data);
            fetch(flags, 2, 0, round, MPI_REPLACE);
            while (fetch(flags, 0, 0) != round) {
            }
        } else if (world_rank() == 2) {
            while (fetch(flags, 2, 0) != round) {
            }
            ASSERT_EQ(get(data, 1, static_cast<std::size_t>(size)), round);
            MPI_Get(values.data(), size, MPI_LONG, 1, sizeof(long), size, MPI_LONG, data);
            MPI_Win_flush(1, data);
            ASSERT_THAT(values, Each(round));
            fetch(flags, 0, 0, round, MPI_REPLACE);
        }
    }
}

}  // namespace
