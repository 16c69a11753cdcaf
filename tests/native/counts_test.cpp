// What the engine posts for each operation: nothing beyond what the network's capabilities leave to it.
#include <numeric>

#include "support.hpp"
#include "tested_network.hpp"

namespace {

using namespace farside;

// The agent's tick may flush an operation that is interrupted, so the cheapest of a few runs counts.
template <class Operate>
posts cost_of(Operate operate) {
    const auto total = [](const posts& each) {
        return each.writes + each.immediates + each.reads + each.atomics + each.requests;
    };
    posts least{.writes = 1000};
    for (int run = 0; run < 9; ++run) {
        world().flush();
        take_posts();
        operate();
        if (const posts now = take_posts(); total(now) < total(least)) least = now;
    }
    return least;
}

// What it takes to learn that a write has landed.
posts with_flush(posts cost) {
    if (network_has("early_completion")) ++(network_has("weak_reads") ? cost.requests : cost.reads);
    return cost;
}

class Counts : public testing::Test {
protected:
    void SetUp() override {
        if (own_rank() != 0) GTEST_SKIP();
    }

    regions relaxed{memory_kind::registered, 1 << 20};
    regions strong{memory_kind::registered, 64, {.order = ordering::strong}};
    std::array<word, 4> data{};
};

TEST_F(Counts, OfPutsAndGets) {
    EXPECT_EQ(cost_of([&] { relaxed.next().put({}, data).wait(); }), with_flush({.writes = 1}));
    EXPECT_EQ(cost_of([&] { relaxed.next().get({}, data).wait(); }), (posts{.reads = 1}));
    EXPECT_EQ(cost_of([&] { world().flush(); }), posts{});
    const auto burst = [&] {
        for (std::size_t index = 0; index < 20; ++index) relaxed.next().put(at_word(8 * index), data);
        world().flush();
    };
    EXPECT_EQ(cost_of(burst), with_flush({.writes = 20}));
    EXPECT_EQ(cost_of([&] {
                  relaxed.next().put({}, data, strided{4, 8, 8, 16}).wait();
              }),
              (posts{.requests = 1}));
    EXPECT_EQ(world().query(next_rank()).remote_completion,
              network_has("early_completion") ? support::emulated : support::native);
}

TEST_F(Counts, OfAStrongPut) {
    const bool is_native = !network_has("scrambled_bytes");
    EXPECT_EQ(cost_of([&] { strong.next().put({}, data).wait(); }),
              is_native ? with_flush({.writes = 1}) : with_flush(with_flush({.writes = 2})));
    EXPECT_EQ(world().query(next_rank()).strong_ordering, is_native ? support::native : support::emulated);
}

TEST_F(Counts, OfNotificationsAndImmediates) {
    const bool is_native = !network_has("no_immediates");
    const posts expected = is_native ? posts{.immediates = 1} : posts{.requests = 1};
    EXPECT_EQ(cost_of([&] { relaxed.next().put({}, data, counter{0}); }), expected);
    EXPECT_EQ(cost_of([&] { relaxed.next().put({}, data, immediate{4095}); }), expected);
    EXPECT_EQ(cost_of([&] { relaxed.next().put({}, data, immediate{4096}); }),
              (posts{.writes = is_native ? 1U : 0U, .requests = 1}));
    EXPECT_EQ(world().query(next_rank()).immediates, is_native ? support::native : support::emulated);
}

TEST_F(Counts, AFlushReadsBackOnExactlyTheRailsWritten) {
    if (!network_has("early_completion") || network_has("weak_reads")) GTEST_SKIP();
    for (const std::size_t bytes : {8U, 40'000U, 1U << 20, 8U}) {
        const std::vector<char> sent(bytes);
        take_posts();
        relaxed.next().put({}, sent);
        world().flush();
        int written = 0;
        for (const posts& each : take_posts_by_adapter()) {
            EXPECT_EQ(each.reads > 0, each.writes > 0) << bytes;
            written += each.writes > 0 ? 1 : 0;
        }
        // Once the rails have been measured, their speeds decide how many a transfer takes.
        if (bytes <= 40'000) {
            EXPECT_EQ(written > 1, bytes > 8 && network_has("rails")) << bytes;
        }
    }
}

// Every rank counts here, since the owner goes through its own adapter.
TEST(AtomicCounts, FollowTheRegionsDomain) {
    word seen = 0;
    regions by_cpu{memory_kind::allocated, 8};
    EXPECT_EQ(cost_of([&] { by_cpu.all[0].fetch({}, atomic_op::sum, 1, seen).wait(); }),
              (posts{.requests = own_rank() == 0 ? 0U : 1U}));

    std::array<std::uint64_t, 3> on_adapter{};
    for (int turn = 0; turn < 4; ++turn) {
        regions by_adapter{memory_kind::allocated, 8, {.atomics = atomics_by::adapter}};
        take_posts();
        by_adapter.all[0].fetch({}, atomic_op::sum, 1, seen).wait();
        by_adapter.all[0].compare_swap({}, 0, 1, seen).wait();
        const std::array<posts, 3> cost = take_posts_by_adapter();
        for (std::size_t adapter = 0; adapter < cost.size(); ++adapter) {
            on_adapter[adapter] += cost[adapter].atomics;
        }
    }
    // The two fast adapters take turns, and the slow one is passed over.
    using all = std::array<std::uint64_t, 3>;
    const bool posts_none = network_has("no_atomics") || (own_rank() == 0 && !network_has("adapter_atomics"));
    EXPECT_EQ(on_adapter, posts_none ? all{} : network_has("rails") ? all({4, 4, 0}) : all({8, 0, 0}));
}

}  // namespace
