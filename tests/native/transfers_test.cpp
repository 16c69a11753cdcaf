#include <numeric>
#include <thread>

#include "support.hpp"

namespace {

using namespace farside;
using testing::Each;
using testing::ElementsAre;

static_assert(std::is_trivially_copyable_v<region_key> && std::is_trivially_copyable_v<request>);
static_assert(std::is_convertible_v<std::vector<int>&, mutable_bytes> &&
              std::is_convertible_v<const long&, const_bytes>);
// What would dangle, write to a constant, or send an address does not compile.
static_assert(!std::is_convertible_v<std::vector<int>, const_bytes> &&
              !std::is_convertible_v<long, const_bytes>);
static_assert(!std::is_convertible_v<const std::vector<int>&, mutable_bytes> &&
              !std::is_convertible_v<int*&, const_bytes>);
static_assert(!std::is_convertible_v<std::vector<std::string>&, const_bytes> &&
              !std::is_convertible_v<int, counter>);

template <class Operands>
constexpr bool accumulates = requires(remote_region to, Operands&& operands) {
    to.accumulate({}, {}, std::forward<Operands>(operands));
};
template <class Operands>
constexpr bool fetches = requires(remote_region to, Operands&& operands, std::span<int> before) {
    to.fetch({}, {}, std::forward<Operands>(operands), before);
};
static_assert(accumulates<std::vector<int>&> && !accumulates<std::vector<int>> && !accumulates<int>);
static_assert(fetches<std::vector<int>&> && !fetches<std::vector<int>> && !fetches<std::vector<long>&>);

TEST_P(EveryMemory, PutsAndGetsOfEverySizeTouchOnlyTheirBytes) {
    regions memory{GetParam(), 3'000'000};
    for (const std::size_t bytes :
         {0U, 1U, 7U, 8U, 17U, 256U, 9000U, 16391U, 32768U, 70'001U, 1U << 20, 2'900'003U}) {
        for (const rank to : {next_rank(), world().own_rank()}) {
            std::vector<std::uint8_t> sent(bytes + 2);
            std::vector<std::uint8_t> back(bytes + 2, 9);
            std::iota(sent.begin() + 1, sent.end() - 1,
                      static_cast<std::uint8_t>(bytes + static_cast<std::size_t>(to)));
            memory.of(to).put(byte_offset{3}, std::span{sent}.subspan(1, bytes)).wait();
            memory.of(to).get(byte_offset{2}, back).wait_local();
            ASSERT_TRUE(back == sent) << bytes;
            world().barrier();
        }
    }
}

TEST_P(EveryMemory, ASourceIsFreeAtLocalCompletion) {
    constexpr std::size_t count = 100'000;
    regions memory{GetParam(), 2 * count * sizeof(word)};
    std::vector<word> sent(count, 1);
    memory.next().put({}, sent).wait_local();
    std::fill(sent.begin(), sent.end(), 2);
    memory.next().put(at_word(count), sent);
    world().flush_local(next_rank());
    std::fill(sent.begin(), sent.end(), 3);
    world().barrier();
    EXPECT_THAT(memory.words().first(count), Each(1));
    EXPECT_THAT(memory.words().last(count), Each(2));
}

TEST_P(EveryMemory, StridedFormsKeepTheirGaps) {
    for (const strided form : {strided{5, 8, 24, 16}, strided{3, 16}, strided{4, 8, 8, 40},
                               strided{9000, 16, 24, 32}, strided{1, 24, 0, 0}}) {
        const std::size_t count = form.rows * 5;
        regions memory{GetParam(), count * sizeof(word)};
        std::vector<word> sent(count);
        std::iota(sent.begin(), sent.end(), 1);
        std::vector<word> there(count);
        std::vector<word> here(count);
        for (std::size_t at = 0; at < form.rows * form.row_bytes; at += sizeof(word)) {
            const auto index = [&](std::size_t stride) {
                return (at / form.row_bytes * stride + at % form.row_bytes) / sizeof(word);
            };
            there[index(form.remote_stride)] = here[index(form.local_stride)] =
                2 * sent[index(form.local_stride)];
        }
        std::vector<word> back(count);
        memory.next().put({}, sent, form).wait();
        memory.next().accumulate({}, atomic_op::sum, sent, form).wait();
        memory.next().get({}, back, form);
        world().barrier();
        ASSERT_TRUE(back == here);
        ASSERT_TRUE(std::equal(there.begin(), there.end(), memory.words().begin()));
    }
}

template <class T>
void check_atomics(remote_region& other) {
    std::vector<T> seen(8);
    const T minus_two = static_cast<T>(-2);
    other.accumulate<T>({}, atomic_op::replace, 6);
    other.fetch({}, atomic_op::sum, 3, seen[0]);
    other.fetch({}, atomic_op::product, 2, seen[1]);
    other.fetch({}, atomic_op::max, minus_two, seen[2]);
    other.fetch({}, atomic_op::min, 5, seen[3]);
    other.fetch({}, atomic_op::read, 99, seen[4]).wait_local();
    EXPECT_THAT(seen, ElementsAre(6, 9, 18, std::is_signed_v<T> ? T{18} : minus_two, 5, 0, 0, 0));
    if constexpr (std::is_integral_v<T>) {
        other.compare_swap({}, 4, 70, seen[0]);
        other.compare_swap({}, 5, 12, seen[1]);
        other.fetch({}, atomic_op::bit_and, 10, seen[2]);
        other.fetch({}, atomic_op::bit_or, 9, seen[3]);
        other.fetch({}, atomic_op::bit_xor, 3, seen[4]);
        other.fetch({}, atomic_op::read, 0, seen[5]).wait_local();
        EXPECT_THAT(seen, ElementsAre(5, 5, 12, 8, 9, 10, 0, 0));
    }
    const std::array<T, 3> operands{1, 2, 3};
    other.accumulate(byte_offset{64}, atomic_op::replace, operands);
    other.fetch(byte_offset{64}, atomic_op::sum, operands, std::span{seen}.first(3));
    other.read(byte_offset{64}, std::span{seen}.subspan(3, 3)).wait_local();
    EXPECT_THAT(seen, ElementsAre(1, 2, 3, 2, 4, 6, 0, 0));
}

TEST_P(EveryMemory, AtomicsOfEveryTypeApplyInOrder) {
    regions memory{GetParam(), 128};
    [&]<class... T>(T...) { (check_atomics<T>(memory.next()), ...); }(std::int8_t{}, std::uint16_t{}, int{},
                                                                      0U, 0L, 0UL, float{}, double{});
}

TEST_P(EveryMemory, G2ThreadsOfAllRanksLoseNoUpdate) {
    constexpr std::size_t bulk = 9000;
    regions memory{GetParam(), bulk * sizeof(word)};
    const std::vector<word> ones(bulk, 1);
    const std::size_t rounds = scaled(600);
    const auto add = [&] {
        for (std::size_t round = 0; round < rounds; ++round) {
            memory.all[0].accumulate({}, atomic_op::sum,
                                     std::span{ones}.first(round % 50 == 0 ? bulk : 1 + round % 9));
            word seen = 0;
            memory.all[0].fetch({}, atomic_op::sum, 1, seen).wait_local();
            for (word expected = ~seen; seen != expected;) {
                expected = seen;
                memory.all[0].compare_swap({}, expected, expected + 1, seen).wait_local();
            }
        }
    };
    {
        const std::jthread second{add};
        add();
    }
    world().barrier();
    EXPECT_EQ(memory.words()[0], own_rank() == 0 ? 6 * rounds * static_cast<word>(world_size()) : 0);
}

TEST_P(EveryMemory, G6OperationsFinishWhileTheOwnerSleeps) {
    regions memory{GetParam(), sizeof(word)};
    if (own_rank() == 0) {
        for (remote_region& each : memory.all) {
            word before = 1;
            each.fetch({}, atomic_op::sum, 1, before).wait();
            EXPECT_EQ(before, 0);
            each.accumulate<word>({}, atomic_op::sum, 1);  // Nor does this one need a flush.
        }
    }
    [](const word* flag) __attribute__((no_sanitize("thread"))) {
        while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) != 2) std::this_thread::sleep_for(1ms);
    }
    (memory.words().data());
}

TEST_P(EveryMemory, WrongOperationsAreRefusedAndTouchNothing) {
    regions memory{GetParam(), 64};
    remote_region& other = memory.next();
    std::array<word, 4> data{1, 1, 1, 1};
    double real = 0;
    for (const std::uint64_t at : {33UL, 64UL, ~0UL, ~0UL - 31}) {
        EXPECT_THAT([&] { other.put(byte_offset{at}, data); }, Fails(errc::range, "outside the region's 64"));
        EXPECT_THAT([&] { other.put(byte_offset{at}, data, counter{0}); }, Fails(errc::range));
        EXPECT_THAT([&] { other.put(byte_offset{at}, data, immediate{0}); }, Fails(errc::range));
        EXPECT_THAT([&] { other.get(byte_offset{at}, data); }, Fails(errc::range));
    }
    EXPECT_THAT([&] { other.accumulate<word>(byte_offset{57}, atomic_op::sum, 1); }, Fails(errc::range));
    EXPECT_THAT([&] { other.put({}, data, counter{1}); }, Fails(errc::counter, "the region has 1"));
    EXPECT_THAT([&] { memory.own.count(counter{1}); }, Fails(errc::counter));
    EXPECT_THAT([&] { other.put({}, data, strided{2, 8, 8, 57}); }, Fails(errc::range));
    EXPECT_THAT([&] { other.put({}, data, strided{3, 8, 8, 1UL << 63}); }, Fails(errc::range));
    EXPECT_THAT([&] { other.put({}, data, strided{2, 8, 25, 8}); }, Fails(errc::buffer));
    EXPECT_THAT([&] { other.put({}, data, strided{2, 8, 8, 1}); }, Fails(errc::argument, "overlap"));
    EXPECT_THAT(
        [&] {
            other.accumulate({}, atomic_op::sum, data, strided{2, 4});
        },
        Fails(errc::argument, "whole"));
    EXPECT_THAT([&] { other.put({}, const_bytes(nullptr, 8)); }, Fails(errc::buffer));
    EXPECT_THAT([&] { other.fetch({}, atomic_op::bit_or, 1, real); }, Fails(errc::op));
    EXPECT_THAT([&] { other.accumulate<int>({}, atomic_op::read, 1); }, Fails(errc::op));
    EXPECT_THAT([&] { other.fetch({}, atomic_op::sum, std::span{data}.first(1), data); },
                Fails(errc::buffer));
    EXPECT_THAT([&] { other.fetch({}, atomic_op::sum, data, data); }, Fails(errc::buffer, "overlap"));
    EXPECT_THAT([&] { remote_region{}.put({}, data); }, Fails(errc::argument, "empty"));
    EXPECT_THAT([&] { world().flush(rank{world_size()}); }, Fails(errc::rank));
    EXPECT_THAT([&] { world().send(rank{-1}, data); }, Fails(errc::rank));
    world().barrier();
    EXPECT_THAT(memory.words(), Each(0));
    EXPECT_EQ(memory.own.count(counter{0}), 0);
    EXPECT_FALSE(world().receive(0s));
}

TEST_P(EveryMemory, EachAccessFlagAllowsOnlyItsOperations) {
    for (const access_flags given :
         {access_flags::none, access_flags::read, access_flags::write, access_flags::atomic}) {
        regions memory{GetParam(), 2 * sizeof(word), {.access = given}};
        word value = 5;
        const auto attempt = [&](access_flags needed, auto operation) {
            if (needed == given) {
                operation().wait();
            } else {
                EXPECT_THAT(operation, Fails(errc::access));
            }
        };
        attempt(access_flags::write, [&] { return memory.next().put({}, value); });
        attempt(access_flags::atomic,
                [&] { return memory.next().accumulate<word>(at_word(1), atomic_op::sum, value); });
        attempt(access_flags::read, [&] { return memory.next().get({}, value); });
        world().barrier();
        EXPECT_THAT(memory.words(),
                    ElementsAre(given == access_flags::write ? 5 : 0, given == access_flags::atomic ? 5 : 0));
        EXPECT_EQ(value, given == access_flags::read ? 0 : 5);
    }
}

}  // namespace
