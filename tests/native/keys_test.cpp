#include <thread>

#include "../tools/pattern.hpp"
#include "support.hpp"

namespace {

using namespace farside;
using testing::Each;

TEST(Keys, ADamagedOrForeignOneIsRefused) {
    const regions memory{memory_kind::allocated, 8};
    const region_key right = memory.keys[static_cast<std::size_t>(next_rank())];
    for (std::size_t bit = 0; bit < 8 * sizeof right; ++bit) {
        region_key wrong = right;
        wrong.words[bit / 64] ^= word{1} << bit % 64;
        ASSERT_THAT([&] { return world().open(wrong); }, Fails(errc::key, "damaged"));
    }
    EXPECT_THAT([&] { return world().open({}); }, Fails(errc::key));
    const group other{next_meeting()};
    EXPECT_THAT([&] { return other.open(right); }, Fails(errc::key));
}

// A neighbour is refused by the call, and a remote rank by the wait and again by the flush.
template <class Operation>
void expect_stale(Operation operation) {
    EXPECT_THAT([&] { operation().wait(); }, Fails(errc::key, "stale"));
    if (is_remote(next_rank())) {
        EXPECT_THAT([] { world().flush(); }, Fails(errc::key, "destroyed the region"));
    }
    EXPECT_TRUE(world().flush());
}

TEST_P(EveryMemory, AStaleKeyTouchesNothingOfTheRegionThatTakesItsPlace) {
    constexpr std::size_t count = 200'000;
    regions old{GetParam(), count * sizeof(word)};
    old.own = {};
    const region successor =
        old.heap.empty() ? world().allocate(count * sizeof(word)) : world().register_memory(old.heap);
    remote_region fresh =
        world().open(world().all_gather(successor.key())[static_cast<std::size_t>(next_rank())]);
    remote_region& stale = old.next();

    std::vector<word> data(count, 7);
    for (const std::size_t words : {std::size_t{1}, std::size_t{3000}, count}) {
        const std::span part{data.data(), words};
        expect_stale([&] { return stale.put({}, part); });
        expect_stale([&] { return stale.put({}, part, counter{0}); });
        expect_stale([&] { return stale.put({}, part, immediate{1}); });
        expect_stale([&] { return stale.accumulate({}, atomic_op::sum, part); });
        expect_stale([&] {
            return chain{fresh}.put({}, part, counter{0}).send(data[0]).on(stale).put({}, part).post();
        });
    }
    expect_stale([&] { return stale.get({}, data); });
    expect_stale(
        [&] { return world().open(old.keys[static_cast<std::size_t>(next_rank())]).notify(counter{0}); });
    world().barrier();
    EXPECT_THAT(successor.as<word>(), Each(0));
    EXPECT_EQ(successor.count(counter{0}), 0);
    EXPECT_FALSE(world().receive(0s));
    world().barrier();
}

TEST_P(EveryMemory, OpeningAStaleKeyFailsNoFlush) {
    regions gone{GetParam(), 8};
    gone.own = {};
    world().barrier();
    try {
        const remote_region unused = world().open(gone.keys[static_cast<std::size_t>(next_rank())]);
    } catch (const error& noticed) {
        EXPECT_EQ(noticed.code(), errc::key);
    }
    EXPECT_TRUE(world().flush());
}

TEST_P(EveryMemory, ARefusalFailsOnlyItsOwnRequest) {
    if (!is_remote(next_rank()) || world_size() != 2) {
        GTEST_SKIP() << "Only remote operations share a request.";
    }
    regions gone{GetParam(), 8};
    regions live{GetParam(), 16};
    gone.own = {};
    world().barrier();
    const word one = 1;
    const request before = live.next().put({}, one);
    const request refused = gone.next().put({}, one);
    const request after = live.next().put(at_word(1), one);
    EXPECT_TRUE(after.wait() && before.wait());
    expect_stale([&] { return refused; });
    world().barrier();
    EXPECT_THAT(live.words(), Each(1));
}

// If it was the target that refused, the flush says so again.
void flush_refusals() try { world().flush(); } catch (const error& again) {
    ASSERT_EQ(again.code(), errc::key);
}

TEST_P(EveryMemory, NothingIsWrittenOnceARegionIsDestroyedUnderAFlood) {
    constexpr std::size_t bytes = 1'200'000;
    const std::vector<std::byte> ones(bytes, std::byte{1});
    for (std::size_t round = 0; round < scaled(24); ++round) {
        regions memory{GetParam(), bytes};
        if (own_rank() == 0) {
            std::this_thread::sleep_for(std::chrono::microseconds{round * 211 % 3000});
            memory.own = {};
            std::fill(memory.heap.begin(), memory.heap.end(), std::byte{0});
            const region successor = world().allocate(bytes);
            world().barrier();
            ASSERT_EQ(std::count(memory.heap.begin(), memory.heap.end(), std::byte{1}), 0);
            ASSERT_EQ(std::count(successor.bytes().begin(), successor.bytes().end(), std::byte{1}), 0);
            continue;
        }
        const std::span part{ones.data(), round % 3 == 0 ? 20'000 : round % 3 == 1 ? 200'000 : bytes};
        ASSERT_THAT(
            [&] {
                while (memory.all[0].put({}, part).wait()) {
                }
            },
            Fails(errc::key));
        flush_refusals();
        world().barrier();
    }
}

TEST_P(EveryMemory, AGetThatTheRegionsEndOvertakesFailsOrIsWhole) {
    constexpr std::size_t bytes = 200'000;
    std::vector<std::uint8_t> back(bytes);
    for (std::size_t round = 0; round < scaled(60); ++round) {
        regions memory{GetParam(), bytes};
        std::fill_n(memory.own.as<std::uint8_t>().begin(), bytes, 1);
        world().barrier();
        if (own_rank() == 0) {
            std::this_thread::sleep_for(std::chrono::microseconds{round * 37 % 500});
            memory.own = {};
            std::fill(memory.heap.begin(), memory.heap.end(), std::byte{0});
            continue;
        }
        const auto read_until_refused = [&] {
            do {
                const request get = memory.all[0].get({}, back);
                if (round % 2 == 0) std::this_thread::sleep_for(200us);  // The reply waits in the kernel.
                get.wait_local();
            } while (round % 4 == 1 ? back.back() == 1 : is_whole(back, 1));
        };
        ASSERT_THAT(read_until_refused, Fails(errc::key));
        flush_refusals();
    }
}

// The owner may be done with a region as soon as it is notified.
TEST_P(EveryMemory, TheRestOfAChainOutlivesARegionThatItHasDoneWith) {
    for (std::size_t round = 0; round < scaled(200); ++round) {
        regions memory{GetParam(), sizeof(word)};
        const request posted = chain{memory.next()}.put({}, round, counter{0}).send(round).post();
        memory.own.wait(counter{0}, 1);
        memory.own = {};
        ASSERT_EQ(world().receive().index(), 0);
        ASSERT_TRUE(posted.wait());
    }
}

TEST(Regions, BadOnesAreRefused) {
    EXPECT_THAT([] { return world().allocate(std::size_t{1} << 60); }, Fails(errc::no_memory));
    EXPECT_THAT([] { return world().allocate(8, {.counters = (1 << 20) + 1}); }, Fails(errc::counter));
    EXPECT_THAT([] { return world().register_memory({nullptr, 8}); }, Fails(errc::buffer));
    EXPECT_THAT([] { return region{}.key(); }, Fails(errc::argument));
}

// More than there are ids, and more memory than the host has.
TEST(Regions, AreGivenBackThoughEachHasBeenOpened) {
    if (world_size() > 1) GTEST_SKIP() << "One rank is enough.";
    remote_region kept;
    for (std::size_t round = 0; round < scaled(300'000); ++round) {
        const region brief = world().allocate(round % 100 == 0 ? std::size_t{1} << 30 : 8);
        kept = world().open(brief.key());
        ASSERT_EQ(brief.as<word>()[0], 0);
        kept.put({}, round);
        ASSERT_EQ(brief.as<word>()[0], round);
    }
}

}  // namespace
