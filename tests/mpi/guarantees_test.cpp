// G1, G2, G3 and G6, also with threads. None of these tests measures time: what goes wrong hangs or differs.
#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <set>
#include <thread>

#include "words.hpp"

namespace {

// Spins with no MPI call at all. It races with the writer on purpose.
__attribute__((no_sanitize("thread"))) void await_plainly(const volatile long* word, long value) {
    while (*word != value) std::this_thread::yield();
}

TEST_P(EveryFlavor, G1FlushedDataIsSeenByARankThatHearsOfItElsewhere) {
    const test_window data{GetParam(), sizeof(long)};
    const test_window flags{flavor::allocated, 2 * sizeof(long)};
    const lock_all_epoch on_data{data};
    const lock_all_epoch on_flags{flags};
    const int holder = 1 % world_size();
    const int reader = world_size() - 1;
    for (long round = 1; round <= scaled(3000); ++round) {
        if (world_rank() == 0) {
            put(data, holder, 0, round);
            MPI_Win_flush(holder, data);
            fetch(flags, reader, 0, round, MPI_REPLACE);
        }
        if (world_rank() == reader) {
            while (fetch(flags, reader, 0) != round) {
            }
            ASSERT_EQ(get(data, holder, 0), round);
            fetch(flags, 0, 1, round, MPI_REPLACE);
        }
        while (world_rank() == 0 && fetch(flags, 0, 1) != round) {
        }
    }
}

TEST_P(EveryFlavor, G1NothingAfterAFenceSeesOlderData) {
    const test_window window{GetParam(), 2 * sizeof(long)};
    long earlier = 0;
    MPI_Win_fence(0, window);
    for (long round = 1; round <= scaled(3000); ++round) {
        const auto word = static_cast<std::size_t>(round % 2);
        put(window, next_rank(), word, round);
        MPI_Get(&earlier, 1, MPI_LONG, previous_rank(), window.at(previous_rank(), (1 - word) * sizeof(long)),
                1, MPI_LONG, window);
        MPI_Win_fence(0, window);
        ASSERT_EQ(window.memory<long>()[word], round);
        ASSERT_EQ(earlier, round - 1);
    }
}

TEST(Guarantees, G1AFenceAlsoCoversOtherViewsOfTheMemory) {
    const test_window shared{flavor::shared, sizeof(long)};
    MPI_Win inner = MPI_WIN_NULL;
    MPI_Win_create(shared.memory().data(), sizeof(long), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &inner);
    expect_served(inner);
    MPI_Win_lock_all(0, shared);
    for (long round = 1; round <= scaled(2000); ++round) {
        MPI_Win_fence(0, inner);
        MPI_Put(&round, 1, MPI_LONG, next_rank(), 0, 1, MPI_LONG, inner);
        MPI_Win_fence(0, inner);
        ASSERT_EQ(get(shared, next_rank(), 0), round);
    }
    MPI_Win_unlock_all(shared);
    MPI_Win_free(&inner);
}

// Each rank stores and flushes, and then reads the other's word. Without a full fence both can miss.
TEST(Guarantees, G3FlushOrdersAStoreBeforeALaterLoad) {
    if (world_size() != 2) GTEST_SKIP() << "It takes two ranks that run at the same time.";
#ifdef __SANITIZE_THREAD__
    if (is_remote(next_rank())) GTEST_SKIP() << "Its get races on purpose with the agent's store.";
#endif
    const std::size_t rounds = is_remote(next_rank()) ? 2000 : 100'000;
    constexpr std::size_t line = 8;
    const test_window window{flavor::allocated, (rounds + 1) * line * sizeof(long)};
    std::vector<char> missed(rounds);
    {
        const lock_all_epoch epoch{window};
        for (std::size_t round = 0; round < rounds; ++round) {
            if (round % 16 == 0) {
                fetch(window, 0, rounds * line, 1, MPI_SUM);
                while (fetch(window, 0, rounds * line) < static_cast<long>(round / 8 + 2)) {
                }
            }
            put(window, next_rank(), round * line, long_one);
            MPI_Win_flush(next_rank(), window);
            missed[round] = static_cast<char>(get(window, world_rank(), round * line) == 0);
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, missed.data(), static_cast<int>(rounds), MPI_SIGNED_CHAR, MPI_MIN,
                  MPI_COMM_WORLD);
    EXPECT_EQ(std::accumulate(missed.begin(), missed.end(), 0), 0);
}

// Single, bulk, strided and compare-and-swap additions from every rank, the owner included, hit word 0.
long add_in_every_way(const test_window& window, int rounds, int salt) {
    constexpr int bulk = 70'000;
    static const std::vector<long> ones(bulk, 1);
    MPI_Datatype strided = MPI_DATATYPE_NULL;
    MPI_Type_vector(50, 1, 3, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    long added = 0;
    for (int round = salt; round < rounds + salt; ++round, added += 4) {
        const int count = round % 97 == 0 ? bulk : 1 + round % 200;
        MPI_Accumulate(ones.data(), count, MPI_LONG, 0, window.at(0), count, MPI_LONG, MPI_SUM, window);
        MPI_Accumulate(ones.data(), 50, MPI_LONG, 0, window.at(0), 1, strided, MPI_SUM, window);
        for (long seen = fetch(window, 0, 0, 1, MPI_SUM), expected = -1; seen != expected;
             MPI_Win_flush(0, window)) {
            expected = seen;
            const long next = expected + 1;
            MPI_Compare_and_swap(&next, &expected, &seen, MPI_LONG, 0, window.at(0), window);
            MPI_Win_flush_local(0, window);
        }
    }
    MPI_Type_free(&strided);
    return added;
}

TEST_P(EveryFlavor, G2NoKindOfAtomicLosesAnothersUpdate) {
    const test_window window{GetParam(), 70'000 * sizeof(long)};
    MPI_Win_lock_all(0, window);
    const long added = add_in_every_way(window, scaled(4000), world_rank());
    MPI_Win_unlock_all(window);
    expect_total(window, added);
}

// Rank 0 makes itself the favourite of the lock again and again, and the others keep taking that away.
TEST(Guarantees, G2HoldsWhenALocksFavouriteIsInterrupted) {
    for (int repeat = 0; repeat < scaled(40); ++repeat) {
        const test_window window{flavor::allocated, 512 * sizeof(long)};
        const std::vector<long> ones(512, 1);
        long added = 0;
        MPI_Win_lock_all(0, window);
        while (world_rank() == 0 && fetch(window, next_rank(), 1) == 0 &&
               (added < 20'000 || world_size() > 1)) {
            MPI_Accumulate(ones.data(), 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, window);
            MPI_Accumulate(ones.data(), 300, MPI_LONG, 0, 0, 300, MPI_LONG, MPI_SUM, window);
            added += 2;
        }
        for (; world_rank() != 0 && added < 12; ++added) {
            std::this_thread::sleep_for(std::chrono::microseconds{100});
            fetch(window, 0, 0, 1, MPI_SUM);
        }
        if (world_rank() == 1) fetch(window, 1, 1, 1, MPI_REPLACE);
        MPI_Win_unlock_all(window);
        expect_total(window, added);
    }
}

// Large ones are striped over the rails, and small ones keep to one. No flush comes between them.
TEST_P(EveryFlavor, OneOriginsOverlappingAccumulatesApplyInOrder) {
    constexpr int count = 60'000;
    const test_window window{GetParam(), count * sizeof(long)};
    const lock_all_epoch epoch{window};
    const int to = next_rank();
    std::vector<long> before(count);
    for (long round = 1; round <= scaled(40); ++round) {
        const int size = round % 2 == 0 ? count : count / 8;
        const auto word = static_cast<std::size_t>(round * 7919 % size);
        const std::vector<long> first(count, round);
        const std::vector<long> second(count, -round);
        const long marker = 1000 + round;
        std::array<long, 2> seen{};
        MPI_Accumulate(first.data(), size, MPI_LONG, to, window.at(to), size, MPI_LONG, MPI_REPLACE, window);
        MPI_Fetch_and_op(&marker, seen.data(), MPI_LONG, to, window.at(to, word * sizeof(long)), MPI_REPLACE,
                         window);
        MPI_Get_accumulate(second.data(), size, MPI_LONG, before.data(), size, MPI_LONG, to, window.at(to),
                           size, MPI_LONG, MPI_REPLACE, window);
        MPI_Accumulate(second.data(), size, MPI_LONG, to, window.at(to), size, MPI_LONG, MPI_SUM, window);
        MPI_Fetch_and_op(nullptr, &seen[1], MPI_LONG, to, window.at(to, word * sizeof(long)), MPI_NO_OP,
                         window);
        MPI_Win_flush(to, window);
        ASSERT_EQ(seen, (std::array{round, -2 * round}));
        ASSERT_EQ(before[word], marker);
        ASSERT_EQ(std::count(before.begin(), before.begin() + size, round), size - 1);
    }
}

TEST_P(EveryFlavor, G2AnAtomicReadNeverSeesHalfAnElement) {
    constexpr int count = 300;
    const test_window window{GetParam(), count * sizeof(long)};
    const lock_all_epoch epoch{window};
    for (int round = 0; round < scaled(20'000); ++round) {
        if (world_rank() % 2 == 1) {
            const std::vector<long> same(count, -(round % 2));
            MPI_Accumulate(same.data(), count, MPI_LONG, 0, window.at(0), count, MPI_LONG, MPI_REPLACE,
                           window);
            MPI_Win_flush_local(0, window);
        } else {
            const long seen = fetch(window, 0, static_cast<std::size_t>(round % count));
            ASSERT_TRUE(seen == 0 || seen == -1) << std::hex << seen;
        }
    }
}

TEST_P(EveryFlavor, G6EverythingFinishesWhileTheTargetComputes) {
    constexpr int large = 100'000;
    const test_window window{GetParam(), (large + 1) * sizeof(long)};
    barrier();
    if (world_rank() != 0) return await_plainly(window.memory<long>().data(), 1);
    const std::vector<long> threes(large, 3);
    for (int target = 1; target < world_size(); ++target) {
        std::this_thread::sleep_for(
            std::chrono::milliseconds{target == 1 ? 30 : 0});  // Until the agent sleeps.
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
        for (int repeat = 0; repeat < 2; ++repeat) {
            MPI_Accumulate(threes.data(), large, MPI_LONG, target, window.at(target, sizeof(long)), large,
                           MPI_LONG, MPI_SUM, window);
        }
        EXPECT_EQ(fetch(window, target, large, 1, MPI_SUM), 6);
        long value = 0;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Rget(&value, 1, MPI_LONG, target, window.at(target, large * sizeof(long)), 1, MPI_LONG, window,
                 &request);
        for (int done = 0; done == 0;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        EXPECT_EQ(value, 7);
        put(window, target, 0, long_one);
        MPI_Win_unlock(target, window);
    }
}

TEST_P(EveryFlavor, G6APutArrivesWithNoFurtherCallOnEitherSide) {
    const test_window window{GetParam(), sizeof(long)};
    const long one = 1;
    MPI_Win_lock_all(0, window);
    std::this_thread::sleep_for(std::chrono::milliseconds{30});
    put(window, next_rank(), 0, one);
    await_plainly(window.memory<long>().data(), 1);
    MPI_Win_unlock_all(window);
    window.locally([&] { EXPECT_EQ(window.memory<long>()[0], 1); });
}

TEST_P(EveryFlavor, G6RequestsAreServedWhileTheTargetBlocksInTheHost) {
    const test_window window{GetParam(), sizeof(long)};
    const lock_all_epoch epoch{window};
    long total = 0;
    if (world_rank() == 0) {
        for (int target = 0; target < world_size(); ++target) {
            total += fetch(window, target, 0, 1, MPI_SUM) + 1;
        }
    }
    MPI_Bcast(&total, 1, MPI_LONG, 0, MPI_COMM_WORLD);
    EXPECT_EQ(total, world_size());
}

// The receiver reaches the fence only once the sender, who is already waiting there, has pushed the message.
TEST(Guarantees, AReceiveFromAnySourceGetsEachMessageOnce) {
    const test_window polled_for{flavor::created, sizeof(long)};
    int sender = world_rank();
    if (sender != 0) MPI_Send(&sender, 1, MPI_INT, 0, 7, MPI_COMM_WORLD);
    std::set<int> heard;
    for (int left = world_size() - 1; left > 0 && world_rank() == 0; --left) {
        MPI_Status status{};
        MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        EXPECT_EQ(std::pair(status.MPI_SOURCE, status.MPI_TAG), std::pair(sender, 7));
        EXPECT_TRUE(heard.insert(sender).second);
    }
}

TEST(Guarantees, AWaitInFarsideKeepsTheHostsMessagesMoving) {
    if (world_size() < 2) GTEST_SKIP() << "It takes two ranks.";
    const test_window window{flavor::allocated, sizeof(long)};
    const auto fence = [&] { MPI_Win_fence(0, window); };
    await_with_a_message_pending(fence, fence);
    if (world_rank() > 1) fence();
}

template <class Body>
void in_threads(Body body) {
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (int index = 0; index < 3; ++index) threads.emplace_back(body, index);
}

TEST_P(EveryFlavor, ThreadsShareAnEpoch) {
    if (!threads_are_allowed()) GTEST_SKIP() << "It takes --threads.";
    const test_window window{GetParam(), 70'000 * sizeof(long)};
    std::atomic<long> added{0};
    MPI_Win_lock_all(0, window);
    in_threads([&](int index) { added += add_in_every_way(window, scaled(300), index * 31); });
    MPI_Win_unlock_all(window);
    expect_total(window, added);
}

TEST(Threads, MakeAndUseTheirOwnWindows) {
    if (!threads_are_allowed()) GTEST_SKIP() << "It takes --threads.";
    std::array<MPI_Comm, 3> comms{};
    for (MPI_Comm& each : comms) MPI_Comm_dup(MPI_COMM_WORLD, &each);
    in_threads([&](int index) {
        for (long round = 1; round <= 10; ++round) {
            long cell = 0;
            long got = 0;
            MPI_Win win = MPI_WIN_NULL;
            MPI_Request request = MPI_REQUEST_NULL;
            MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, comms[static_cast<std::size_t>(index)],
                           &win);
            expect_served(win);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next_rank(), 0, win);
            MPI_Accumulate(&round, 1, MPI_LONG, next_rank(), 0, 1, MPI_LONG, MPI_SUM, win);
            MPI_Rget_accumulate(nullptr, 0, MPI_LONG, &got, 1, MPI_LONG, next_rank(), 0, 1, MPI_LONG,
                                MPI_NO_OP, win, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            EXPECT_EQ(got, round);
            MPI_Win_unlock(next_rank(), win);
            MPI_Win_free(&win);
            EXPECT_EQ(cell, round);
        }
    });
    for (MPI_Comm& each : comms) MPI_Comm_free(&each);
}

}  // namespace
