// Messages, immediates and chains.
#include <fstream>
#include <sstream>
#include <thread>

#include "support.hpp"

namespace {

using namespace farside;
using testing::ElementsAre;

template <class T>
T next_message(rank origin) {
    const auto message = std::get<message_event>(world().receive());
    T value{};
    EXPECT_EQ(message.origin, origin);
    EXPECT_EQ(message.data.size(), sizeof value);
    std::memcpy(&value, message.data.data(), sizeof value);
    return value;
}

TEST_P(EveryMemory, G5AnImmediateIsNeverTakenForAMessageOfItsSize) {
    regions memory{GetParam(), 4};
    const std::uint32_t value = 0xfedcba98;
    memory.next().put({}, value, immediate{value});
    world().send(next_rank(), value);
    memory.next().put({}, {}, immediate{value});
    for (const std::size_t bytes : {4U, 0U}) {
        const auto arrived = std::get<immediate_event>(world().receive());
        EXPECT_EQ(std::tuple(arrived.origin, arrived.value, arrived.bytes),
                  std::tuple(previous_rank(), immediate{value}, bytes));
        EXPECT_TRUE(bytes == 0 || next_message<std::uint32_t>(previous_rank()) == value);
    }
}

TEST(Messages, OfEverySizeArriveWhole) {
    for (const std::size_t bytes : {0U, 1U, 16U, 247U, 248U, 4096U}) {
        std::vector<std::byte> sent(bytes, std::byte(bytes));
        world().send(next_rank(), sent).wait();
        EXPECT_EQ(std::get<message_event>(world().receive()).data, sent);
    }
    const std::vector<char> too_long(max_message_bytes + 1);
    EXPECT_THAT([&] { world().send(next_rank(), too_long); }, Fails(errc::size, "4096"));
}

TEST_P(EveryMemory, AFullReceiverPushesBackAndDropsNothing) {
    regions memory{GetParam(), sizeof(word)};
    constexpr word room = 128 * 1024 / (64 + sizeof(word));
    word sent = 0;
    for (; sent < room; ++sent) world().send(next_rank(), sent);
    EXPECT_FALSE(world().send(next_rank(), sent, 20ms));
    EXPECT_FALSE(memory.next().put({}, sent, immediate{}, 0s));
    EXPECT_FALSE(chain{memory.next()}.put({}, sent).send(sent).post(5ms));
    // Everything else still goes through.
    memory.next().notify(counter{0}).wait();
    world().barrier();
    EXPECT_EQ(memory.words()[0], 0);
    for (word expected = 0; expected < room; ++expected) {
        ASSERT_EQ(next_message<word>(previous_rank()), expected);
    }
    EXPECT_FALSE(world().receive(0s));
    world().barrier();
    while (!world().send(next_rank(), sent, 0s)) {
    }
    EXPECT_EQ(next_message<word>(previous_rank()), room);
}

TEST(Messages, FloodsFromAllThreadsOfAllRanksArriveOnceAndInOrder) {
    regions memory{memory_kind::allocated, sizeof(word)};
    const auto each = static_cast<std::uint32_t>(scaled(20'000));
    const auto flood = [&](bool with_immediates) {
        for (std::uint32_t number = 0; number < each; ++number) {
            with_immediates ? memory.all[0].put({}, {}, immediate{number}) : world().send(rank{0}, number);
        }
    };
    {
        const std::jthread first{flood, false};
        const std::jthread second{flood, true};
        std::vector<std::array<std::uint32_t, 2>> due(static_cast<std::size_t>(world_size()));
        for (std::size_t left = own_rank() == 0 ? due.size() * 2 * each : 0; left > 0; --left) {
            if (left % 10'000 == 0) std::this_thread::sleep_for(20ms);
            const event next = world().receive();
            std::uint32_t number = 0;
            if (const auto* message = std::get_if<message_event>(&next)) {
                std::memcpy(&number, message->data.data(), sizeof number);
            }
            if (const auto* put = std::get_if<immediate_event>(&next)) {
                number = static_cast<std::uint32_t>(put->value);
            }
            const rank origin = std::visit([](const auto& either) { return either.origin; }, next);
            ASSERT_EQ(number, due[static_cast<std::size_t>(origin)][next.index()]++);
        }
    }
    world().barrier();
    EXPECT_FALSE(world().receive(0s));
}

// Each step depends on the one before. The larger ones take several requests.
TEST_P(EveryMemory, AChainIsCarriedOutInOrderEachTimeThatItIsPosted) {
    for (const std::size_t count : {2U, 300U, 7000U, 100'000U}) {
        regions first{GetParam(), count * sizeof(word)};
        regions second{
            GetParam() == memory_kind::allocated ? memory_kind::registered : memory_kind::allocated,
            2 * sizeof(word)};
        std::vector<word> sent(count);
        std::vector<word> after_put(count);
        std::vector<word> after_sum(count);
        const std::vector<word> zeroes(count);
        std::array<word, 2> seen{};
        word round = 0;

        chain steps{first.next()};
        steps.put({}, sent)
            .get({}, after_put)
            .accumulate({}, atomic_op::sum, sent)
            .get({}, after_sum)
            .put({}, zeroes);
        steps.on(second.next())
            .fetch({}, atomic_op::sum, 1, seen[0])
            .compare_swap(at_word(1), 0, 9, seen[1])
            .notify(counter{0});
        steps.on(first.next())
            .put({}, sent, strided{count / 2, 8, 16, 16})
            .get({}, after_put, strided{count / 2, 8, 16, 16});
        steps.send(round).put({}, {}, immediate{3});
        for (round = 1; round <= 4; ++round) {
            std::fill(sent.begin(), sent.end(), round);
            const request posted = steps.post();
            ASSERT_EQ(next_message<word>(previous_rank()), round);
            ASSERT_EQ(second.own.count(counter{0}), round);
            ASSERT_THAT(first.words().last(2), ElementsAre(round, 0));
            ASSERT_EQ(std::get<immediate_event>(world().receive()).value, immediate{3});
            posted.wait_local();
            // Not Each(), which makes a stream for every element and takes seconds in an emulator.
            ASSERT_EQ(std::ranges::count(after_put, round), std::ssize(sent));
            ASSERT_EQ(std::ranges::count(after_sum, 2 * round), std::ssize(sent));
            ASSERT_THAT(seen, ElementsAre(round - 1, round == 1 ? 0 : 9));
            world().barrier();
        }
    }
}

TEST(Chains, AWrongStepIsRefusedAndLeavesTheChainAsItWas) {
    regions memory{memory_kind::registered, 8};
    const word one = 1;
    const std::vector<char> longest(max_message_bytes);
    chain steps{world(), next_rank()};
    EXPECT_TRUE(steps.post().wait(0s));
    EXPECT_THAT([&] { steps.put({}, one); }, Fails(errc::argument, "on()"));
    if (world_size() > 1) {
        EXPECT_THAT([&] { steps.on(memory.of(world().own_rank())); }, Fails(errc::rank));
    }
    steps.on(memory.next());
    EXPECT_THAT([&] { steps.put(byte_offset{1}, one); }, Fails(errc::range));
    word fetched = 0;
    steps.get({}, fetched);
    EXPECT_THAT([&] { steps.put({}, fetched); }, Fails(errc::buffer, "earlier step"));
    EXPECT_THAT([&] { steps.put({}, one, counter{1}); }, Fails(errc::counter));
    EXPECT_THAT(
        [&] {
            while (true) steps.send(longest);
        },
        Fails(errc::size, "131072"));
    steps.post().wait();
    world().barrier();
    int received = 0;
    while (world().receive(0s)) ++received;
    EXPECT_EQ(received, 31);
    EXPECT_EQ(memory.words()[0], 0);
}

// What this host's TCP has sent, acknowledgements apart.
long data_segments() {
    std::ifstream table{"/proc/self/net/netstat"};
    std::string names;
    std::string values;
    std::getline(std::getline(table, names), values);
    std::istringstream each_name{names};
    std::istringstream each_value{values};
    for (std::string name, value; each_name >> name && each_value >> value;) {
        if (name == "TCPOrigDataSent") return std::stol(value);
    }
    return -1;
}

TEST(Chains, CrossTcpAsOneTransaction) {
    if (world().query(next_rank()).transport != "tcp" || world_size() != 2) {
        GTEST_SKIP() << "It takes two ranks and TCP.";
    }
    regions memory{memory_kind::registered, 1024};
    if (own_rank() != 0) return;
    std::array<word, 8> results{};
    const word one = 1;
    chain steps{memory.next()};
    for (word& result : results) steps.put({}, one, counter{0}).fetch({}, atomic_op::sum, 1, result);
    constexpr int posts = 200;
    const long before = data_segments();
    for (int post = 0; post < posts; ++post) steps.post().wait();
    // On loopback the replies count too.
    EXPECT_THAT(data_segments() - before, testing::AllOf(testing::Ge(posts), testing::Lt(3 * posts)));
}

}  // namespace
