// With ordering_test.cpp and transfers_test.cpp, one test for each guarantee. CMakeLists.txt also runs each
// without its mechanism, and requires it to fail.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "../tools/pattern.hpp"
#include "support.hpp"
#include "tested_network.hpp"

namespace {

using namespace farside;

// A route that Farside knows nothing of: a word for each rank, in the job's own /dev/shm.
class side_channel {
public:
    side_channel() {
        const int file = shm_open("/litmus", O_CREAT | O_RDWR, 0600);
        EXPECT_EQ(ftruncate(file, bytes), 0);
        words_ = static_cast<std::atomic<word>*>(
            mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
        close(file);
        tell(0);
        world().barrier();
    }
    side_channel(const side_channel&) = delete;
    side_channel& operator=(const side_channel&) = delete;
    ~side_channel() { munmap(words_, bytes); }

    void tell(word value) { words_[16 * own_rank()].store(value, std::memory_order_release); }
    bool has_told(int teller, word value) const {
        return words_[16 * teller].load(std::memory_order_acquire) >= value;
    }
    void hear(int teller, word value) const {
        world().wait_until([&] { return has_told(teller, value); });
    }

private:
    static constexpr std::size_t bytes = 4096;
    std::atomic<word>* words_;
};

// Rank 0 writes to rank 1, and the last rank reads it there.
TEST(Litmus, G1WhoeverHearsOfAFlushReadsItsData) {
    regions memory{memory_kind::registered, sizeof(word)};
    side_channel aside;
    const int reader = world_size() - 1;
    for (word round = 1; round <= scaled(1000); ++round) {
        if (own_rank() == 0) {
            memory.all[1].put({}, round);
            world().flush();
            aside.tell(round);
            aside.hear(reader, round);
        } else if (own_rank() == reader) {
            word seen = 0;
            aside.hear(0, round);
            memory.all[1].get({}, seen).wait_local();
            ASSERT_EQ(seen, round) << "old data";
            aside.tell(round);
        }
    }
}

// The owner, its neighbours and remote ranks all add to one word, in every way that fits.
TEST_P(EveryMemory, G2AnAdaptersAtomicsLoseNoUpdate) {
    regions memory{GetParam(), 4 * sizeof(word), {.atomics = atomics_by::adapter}};
    const std::array<word, 2> ones{1, 1};
    const std::size_t rounds = scaled(600);
    word seen = 0;
    word written = 0;
    chain steps{memory.all[0]};
    steps.put(at_word(3), written)
        .fetch({}, atomic_op::sum, 1, seen)
        .notify(counter{0})
        .accumulate<word>({}, atomic_op::sum, 1);
    // Nobody stops before the slowest has done its rounds, so they all overlap.
    word added = 0;
    for (word round = 1, finished = 0; finished < static_cast<word>(world_size()); ++round) {
        memory.all[0].accumulate({}, atomic_op::sum, ones);
        steps.post().wait();
        const word expected = seen + 2;
        memory.all[0].compare_swap({}, expected, expected + 1, seen).wait_local();
        added += seen == expected ? 4 : 3;
        memory.all[0].fetch(at_word(2), atomic_op::sum, round == rounds ? 1 : 0, finished).wait_local();
    }
    word all_added = 0;
    for (const word each : world().all_gather(added)) all_added += each;
    world().barrier();
    memory.all[0].fetch({}, atomic_op::read, 0, seen).wait();
    ASSERT_EQ(seen, all_added) << "lost updates";
}

TEST_P(EveryMemory, WhatDoesNotFitTheAdapterIsRefusedOnEveryNetwork) {
    regions memory{GetParam(), 32, {.atomics = atomics_by::adapter}};
    remote_region& other = memory.next();
    EXPECT_THAT([&] { other.accumulate<int>({}, atomic_op::sum, 1); }, Fails(errc::op, "8 bytes"));
    EXPECT_THAT([&] { other.accumulate<double>({}, atomic_op::sum, 1); }, Fails(errc::op));
    EXPECT_THAT([&] { other.accumulate<word>({}, atomic_op::replace, 1); }, Fails(errc::op));
    EXPECT_THAT([&] { other.accumulate<word>(byte_offset{4}, atomic_op::sum, 1); },
                Fails(errc::op, "aligned"));
    EXPECT_THAT([&] { chain{other}.accumulate<word>({}, atomic_op::max, 1); }, Fails(errc::op));
    const region_options by_adapter{.atomics = atomics_by::adapter};
    EXPECT_THAT([&] { return world().register_memory(memory.own.bytes().subspan(1), by_adapter); },
                Fails(errc::argument, "aligned"));
    world().barrier();
    EXPECT_THAT(memory.words(), testing::Each(0));
}

// Store buffering, on shared memory: each rank writes to the other and then reads its own word.
TEST(StoreBuffer, G3AFlushOrdersAStoreBeforeALaterLoad) {
    if (world().all_gather(sched_getcpu())[1 - static_cast<std::size_t>(own_rank())] == sched_getcpu()) {
        GTEST_SKIP() << "It takes two cores.";
    }
    constexpr std::size_t rounds = 4096;
    constexpr std::size_t line = 8;
    const bool flushes = !is_without("fence");
    side_channel aside;
    const word one = 1;
    for (word batch = 0; batch < (flushes ? 100 : 100'000); ++batch) {
        regions memory{memory_kind::allocated, rounds * line * sizeof(word)};
        remote_region& other = memory.next();
        remote_region& own = memory.of(world().own_rank());
        std::array<word, rounds> seen{};
        for (std::size_t round = 0; round < rounds; ++round) {
            aside.tell(batch * rounds + round + 1);
            while (!aside.has_told(1 - own_rank(), batch * rounds + round + 1)) {
            }
            const request put = other.put(at_word(round * line), one);
            flushes ? put.wait() : put.wait_local();
            own.get(at_word(round * line), seen[round]);
        }
        std::array<word, 2 * rounds> both{};
        world().all_gather(seen, both);
        for (std::size_t round = 0; round < rounds; ++round) {
            ASSERT_GT(both[round] + both[rounds + round], 0) << "both missed";
        }
    }
}

// The owner makes no call. Without its agent, only the deadline ends the wait.
TEST(Litmus, G6OperationsFinishWithNoCallAtTheTarget) {
    regions memory{memory_kind::registered, sizeof(word)};
    side_channel aside;
    if (own_rank() == 1 && is_without("agent")) stop_agents();
    if (own_rank() == 1) aside.tell(1);
    if (own_rank() == 0) {
        aside.hear(1, 1);
        word before = 1;
        const bool has_finished = memory.all[1]
                                      .fetch({}, atomic_op::sum, 1, before)
                                      .wait(is_without("agent") ? deadline{1s} : deadline{});
        aside.tell(1);
        ASSERT_TRUE(has_finished) << "no progress";
    }
    while (!aside.has_told(0, 1)) std::this_thread::sleep_for(1ms);
}

// A put that keeps to the home rail is followed there by its notification, whatever a completion means.
TEST(Litmus, G7ANotificationFollowsEveryStripe) {
    regions memory{memory_kind::registered, largest_size, {.counters = 2}};
    for (std::size_t round = 0; round < 60; ++round) {
        const std::size_t bytes = round < 30 ? 20'000 : largest_size;
        const std::vector<std::uint8_t> sent(bytes, mark_of(round));
        if (own_rank() == 0) {
            memory.all[1].put({}, sent, counter{0});
            memory.own.wait(counter{1}, round + 1);
            world().flush_local();
        } else if (own_rank() == 1) {
            memory.own.wait(counter{0}, round + 1);
            ASSERT_TRUE(is_whole(memory.own.as<std::uint8_t>().first(bytes), mark_of(round)))
                << (round < 30 ? "on one rail" : "a stripe is missing");
            memory.all[0].notify(counter{1});
        }
    }
}

}  // namespace
