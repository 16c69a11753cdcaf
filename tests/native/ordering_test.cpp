// G4 and G5.
#include <thread>

#include "../tools/pattern.hpp"
#include "support.hpp"

namespace {

using namespace farside;

// Rank 0 hands data of each size to the last rank, which checks it at the sign and then asks for more.
template <class Give, class Await>
void hand_over(memory_kind kind, ordering order, Give give, Await await) {
    regions memory{kind, largest_size + 64, {.order = order, .counters = 2}};
    const rank reader{world_size() - 1};
    std::vector<std::uint8_t> sent;
    for (std::size_t round = 0; round < scaled(450); ++round) {
        const std::size_t at = round % 61;
        if (own_rank() == 0) {
            sent.assign(size_for(round), mark_of(round));
            give(memory.of(reader), byte_offset{at}, sent, round);
        }
        if (world().own_rank() == reader) {
            const std::span landed = memory.own.as<std::uint8_t>().subspan(at, size_for(round));
            await(memory.own, landed, round);
            ASSERT_TRUE(is_whole(landed, mark_of(round))) << landed.size() << " bytes";
            memory.all[0].notify(counter{1});
        }
        if (own_rank() == 0) memory.own.wait(counter{1}, round + 1), world().flush_local();
    }
}

void poll_last_byte(const region& /*own*/, std::span<std::uint8_t> landed, std::size_t round) {
    const auto has_landed = [&] { return last_byte_is(landed, mark_of(round)); };
    // Either it serves the put itself, or it watches another thread or process at work.
    if (round % 2 == 0) world().wait_until(has_landed);
    while (!has_landed()) std::this_thread::yield();
}

TEST_P(EveryMemory, G4TheLastByteOfAPutLandsLast) {
    hand_over(
        GetParam(), ordering::strong,
        [](remote_region& to, byte_offset at, const_bytes data, std::size_t /*round*/) { to.put(at, data); },
        poll_last_byte);
}

TEST_P(EveryMemory, G4HoldsForStridedPutsAndInChains) {
    hand_over(
        GetParam(), ordering::strong,
        [](remote_region& to, byte_offset at, const_bytes data, std::size_t round) {
            if (round % 4 < 2 || data.size() % 8 != 0) return void(chain{to}.put(at, data).post());
            const std::vector<std::byte> gappy(2 * data.size(), data[0]);
            to.put(at, gappy, strided{data.size() / 8, 8, 16, 8}).wait_local();
        },
        poll_last_byte);
}

TEST_P(EveryMemory, G5ANotificationFollowsItsDataAndComesOnce) {
    hand_over(
        GetParam(), ordering::relaxed,
        [](remote_region& to, byte_offset at, const_bytes data, std::size_t round) {
            if (round % 4 == 0) return void(to.put(at, data, counter{0}));
            if (round % 4 == 1) return void(chain{to}.put(at, data, counter{0}).post());
            const std::span bytes{reinterpret_cast<const std::uint8_t*>(data.data()), data.size()};
            round % 4 == 2 ? to.put(at, data) : to.accumulate(at, atomic_op::replace, bytes);
            to.notify(counter{0});
        },
        [](const region& own, std::span<std::uint8_t> /*landed*/, std::size_t round) {
            own.wait(counter{0}, round + 1);
            ASSERT_EQ(own.count(counter{0}), round + 1);
        });
}

TEST_P(EveryMemory, G5AnImmediateFollowsItsData) {
    hand_over(
        GetParam(), ordering::relaxed,
        [](remote_region& to, byte_offset at, const_bytes data, std::size_t round) {
            to.put(at, data, immediate{static_cast<std::uint32_t>(round)});
        },
        [](const region& /*own*/, std::span<std::uint8_t> landed, std::size_t round) {
            const auto arrived = std::get<immediate_event>(world().receive());
            ASSERT_EQ(static_cast<std::size_t>(arrived.value), round);
            ASSERT_EQ(arrived.bytes, landed.size());
            ASSERT_EQ(arrived.origin, rank{0});
        });
}

// The owner overwrites its memory as soon as it is notified.
TEST_P(EveryMemory, G5ANotificationFollowsAGet) {
    regions memory{GetParam(), largest_size, {.counters = 2}};
    std::vector<std::uint8_t> back;
    for (std::size_t round = 0; round < scaled(150); ++round) {
        std::fill_n(memory.own.as<std::uint8_t>().begin(), size_for(round), mark_of(round));
        memory.of(previous_rank()).notify(counter{1});
        memory.own.wait(counter{1}, round + 1);
        back.assign(size_for(round), 0);
        memory.next().get({}, back);
        memory.next().notify(counter{0});
        memory.own.wait(counter{0}, round + 1);
        std::fill_n(memory.own.as<std::uint8_t>().begin(), size_for(round), 0);
        world().flush_local();
        ASSERT_TRUE(is_whole(back, mark_of(round))) << back.size() << " bytes";
    }
}

TEST_P(EveryMemory, G5NoNotificationOfManyThreadsIsLostOrDoubledWhileTheyAreTaken) {
    regions memory{GetParam(), 8};
    const std::size_t each = scaled(20'000);
    const auto notify = [&] {
        for (std::size_t round = 0; round < each; ++round) memory.all[0].notify(counter{0});
    };
    word taken = 0;
    {
        const std::jthread first{notify};
        const std::jthread second{notify};
        while (own_rank() == 0 && taken < 2 * each * static_cast<word>(world_size())) {
            memory.own.wait(counter{0}, 1);
            taken += memory.own.take(counter{0});
        }
    }
    world().barrier();
    EXPECT_EQ(taken + memory.own.count(counter{0}),
              own_rank() == 0 ? 2 * each * static_cast<word>(world_size()) : 0);
}

TEST(Counters, AWaitEndsAtItsThresholdOrAnyOfSeveral) {
    regions first{memory_kind::allocated, 8, {.counters = 3}};
    regions second{memory_kind::registered, 8};
    const std::array awaited{threshold{first.own, counter{2}, 2}, threshold{second.own, counter{0}, 1}};
    first.next().notify(counter{2});
    first.next().notify(counter{1});
    world().barrier();
    EXPECT_TRUE(first.own.wait(counter{2}, 1, 0s));
    EXPECT_FALSE(first.own.wait(counter{2}, 2, 5ms));
    EXPECT_EQ(world().wait_any(awaited, std::chrono::steady_clock::now() + 5ms), std::nullopt);
    world().barrier();
    second.next().notify(counter{0});
    EXPECT_EQ(world().wait_any(awaited, std::chrono::hours::max()), 1);
    world().barrier();
    first.next().notify(counter{2});
    EXPECT_EQ(world().wait_any({{second.own, counter{0}, 2}, awaited[0]}), 1);
}

}  // namespace
