#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include "support.hpp"

namespace {

using namespace farside;

TEST(Group, FormsFromACallersAllGatherAndKeepsItsEventsApart) {
    int drives = 0;
    const group other{bootstrap{world().own_rank(), world_size(),
                                [](const_bytes mine, mutable_bytes all) { world().all_gather(mine, all); },
                                [&] { ++drives; }}};
    other.send(next_rank(), drives);
    other.barrier();
    EXPECT_FALSE(world().receive(0s));
    EXPECT_EQ(std::get<message_event>(other.receive()).origin, previous_rank());
    drives = 0;
    EXPECT_TRUE(other.wait_until([&] { return drives > 0; }));
    other.barrier();
}

TEST(Group, GathersAnySizeAndGoesOnAfterADeadline) {
    for (const std::size_t count : {1U, 511U, 512U, 70'000U}) {
        std::vector<word> mine(count);
        std::vector<word> all(count * static_cast<std::size_t>(world_size()));
        std::vector<word> expected = all;
        std::iota(mine.begin(), mine.end(), count * static_cast<word>(own_rank()));
        std::iota(expected.begin(), expected.end(), 0);
        while (!world().all_gather(mine, all, 0s)) std::this_thread::yield();
        ASSERT_TRUE(all == expected);
    }
    if (own_rank() == 1) {
        EXPECT_FALSE(world().barrier(10ms));
        world().send(rank{0}, {});
    }
    if (own_rank() == 0 && world_size() > 1) std::ignore = world().receive();
    EXPECT_TRUE(world().barrier());
}

TEST(Group, SaysWhatIsNative) {
    if (std::getenv("FARSIDE_HOSTILE") != nullptr) GTEST_SKIP() << "The tests of its counts cover that.";
    const peer_support allocated = world().query(next_rank());
    const peer_support registered = world().query(next_rank(), memory_kind::registered);
    const char* forced = std::getenv("FARSIDE_TRANSPORTS");
    std::array<char, 64> host{};
    gethostname(host.data(), host.size());
    std::vector<std::array<char, 64>> hosts(static_cast<std::size_t>(world_size()));
    world().all_gather(host, hosts);
    if (allocated.transport == "verbs" || allocated.transport == "ofi") GTEST_SKIP() << "As above.";
    const bool is_near =
        world_size() == 1 || (forced == nullptr && hosts[static_cast<std::size_t>(next_rank())] == host);
    EXPECT_EQ(allocated.transport, is_near ? "shm" : "tcp");
    EXPECT_EQ(allocated.put, is_near ? support::native : support::emulated);
    EXPECT_EQ(registered.atomics, world_size() == 1 ? support::native : support::emulated);
    EXPECT_EQ(allocated.immediates, support::emulated);
}

TEST(Rendezvous, BadArgumentsAreNamed) {
    const auto meet = [](const char* address, const char* secret = "s", int own = 0, int size = 1) {
        return [=] { return group{rendezvous{address, secret, rank{own}, size, 50ms}}; };
    };
    for (const char* wrong : {"", "localhost", ":7000", "localhost:", "localhost:0", "localhost:70000",
                              "localhost:7x", "::1:7000"}) {
        EXPECT_THAT(meet(wrong), Fails(errc::argument, "such as node1:7000")) << wrong;
    }
    EXPECT_THAT(meet("localhost:7001", ""), Fails(errc::argument, "no secret"));
    EXPECT_THAT(meet("localhost:7001", "s", 1), Fails(errc::rank));
    EXPECT_THAT(meet("localhost:7001", "s", 0, 0), Fails(errc::size));
    EXPECT_THAT([] { return group(bootstrap{{}, 1, nullptr}); }, Fails(errc::argument));
    if (own_rank() != 0) return;
    EXPECT_THAT(meet("localhost:7001", "s", 0, 3), Fails(errc::timeout, "2 of 3 ranks have not come"));
    EXPECT_THAT(meet("localhost:7001", "s", 1, 2), Fails(errc::timeout, "Connection refused"));
    EXPECT_EQ(group(rendezvous{" LocalHost : 7001\n", "s", {}, 1}).size(), 1);
}

int dial(const std::string& address) {
    addrinfo* found = nullptr;
    std::ignore = getaddrinfo(address.substr(0, address.find(':')).c_str(),
                              address.substr(address.find(':') + 1).c_str(), nullptr, &found);
    const int line = socket(found->ai_family, SOCK_STREAM, 0);
    EXPECT_EQ(connect(line, found->ai_addr, found->ai_addrlen), 0);
    freeaddrinfo(found);
    return line;
}

TEST(Rendezvous, StrangersAndMistakesKeepNobodyOut) {
    const rendezvous right = next_meeting();
    std::vector<int> strangers;
    if (own_rank() == 1) {
        rendezvous wrong = right;
        wrong.secret += '!';
        EXPECT_THAT([&] { return group{wrong}; }, Fails(errc::access, "another secret"));
        ++(wrong = right).size;
        EXPECT_THAT([&] { return group{wrong}; }, Fails(errc::size));
        const std::vector<char> noise(500, 'x');
        while (strangers.size() < 100) {
            strangers.push_back(dial(right.address));
            send(strangers.back(), noise.data(), strangers.size() % 3 * 50, MSG_NOSIGNAL);
        }
    }
    EXPECT_EQ(group{right}.all_gather(own_rank()).back(), world_size() - 1);
    for (const int each : strangers) close(each);
}

// Each of these has a job of its own, of two ranks unless it says otherwise.

TEST(Loss, EveryWaitForAStoppedMemberKeepsItsDeadline) {
    regions memory{memory_kind::registered, 8};
    const pid_t stopped = world().all_gather(getpid())[1];
    world().barrier();
    if (own_rank() == 1) return;
    world().flush();
    kill(stopped, SIGSTOP);
    for (const auto& thread :
         std::filesystem::directory_iterator{"/proc/" + std::to_string(stopped) + "/task"}) {
        for (std::string state; state != "T";) {
            std::ifstream{thread.path() / "stat"} >> state >> state >> state;
        }
    }
    word before = 1;
    const request fetch = memory.next().fetch({}, atomic_op::sum, 1, before);
    EXPECT_FALSE(fetch.wait_local(20ms) || fetch.wait(0s) || world().flush_local(20ms) ||
                 world().flush(next_rank(), 20ms));
    EXPECT_FALSE(world().barrier(20ms) || world().receive(2500ms));  // That is past FARSIDE_TIMEOUT.
    while (world().send(next_rank(), before, 20ms)) {
    }
    {
        // Another thread is stuck in starting operations on the full link.
        std::atomic<bool> is_over = false;
        const std::jthread stuck{[&] {
            while (!is_over) memory.next().accumulate<word>({}, atomic_op::sum, 1);
        }};
        std::this_thread::sleep_for(100ms);
        EXPECT_FALSE(fetch.wait(5ms) || world().flush(5ms) || world().receive(5ms) ||
                     world().send(next_rank(), {}, 5ms));
        is_over = true;
        kill(stopped, SIGCONT);
    }
    EXPECT_TRUE(fetch.wait());
    EXPECT_EQ(before, 0);
}

TEST(Loss, ADeadMemberEndsEveryWait) {
    auto& memory = *new regions{memory_kind::registered, 8};  // Its destructor is collective.
    if (own_rank() == 1) memory.own.wait(counter{0}, 1), _exit(0);
    memory.next().notify(counter{0});
    EXPECT_THAT([&] { memory.own.wait(counter{0}, 1); }, Fails(errc::network, "rank 1"));
    EXPECT_THAT(
        [] {
            while (!world().receive(0s)) {
            }
        },
        Fails(errc::network, "rank 1"));
    EXPECT_THAT([&] { memory.next().accumulate<int>({}, atomic_op::sum, 1).wait(); }, Fails(errc::network));
    EXPECT_THAT([] { world().barrier(); }, Fails(errc::network, "rank 1"));
    EXPECT_THAT([] { world().send(rank{1}, {}); }, Fails(errc::network, "rank 1"));
    std::fflush(stdout);
    _exit(0);
}

TEST(Loss, AMemberThatHasLeftEndsTheWaitsForIt) {
    std::optional<group> brief{next_meeting()};
    if (own_rank() == 0) {
        EXPECT_THAT([&] { brief->barrier(); }, Fails(errc::network, "left the group"));
        EXPECT_THAT([&] { return brief->receive(); }, Fails(errc::network, "left the group"));
        EXPECT_THAT([&] { brief->send(rank{1}, {}).wait(); }, Fails(errc::key));
        EXPECT_THAT(
            [&] {
                while (true) brief->send(rank{1}, {});
            },
            Fails(errc::network, "left the group"));
    }
    brief.reset();
    world().barrier();
}

// Of five ranks, some wait only for others that have met the failure, and are still there.
TEST(Loss, AFailedCollectiveCallFailsOnAll) {
    std::optional<group> brief{next_meeting()};
    if (own_rank() == 1) brief.reset();
    if (brief) {
        EXPECT_THAT([&] { brief->barrier(); }, Fails(errc::network));
    }
    const group disagreeing{next_meeting()};
    EXPECT_THROW(own_rank() == 1 ? disagreeing.all_gather(0).empty() : disagreeing.barrier(), error);
    EXPECT_THROW(disagreeing.barrier(), error);
    world().barrier();
}

// Of three ranks, the middle one ends at once, and the last takes its time.
TEST(Loss, AMemberThatHasFinishedFailsNobodyElse) {
    const region own = world().allocate(0);
    const std::vector<region_key> keys = world().all_gather(own.key());
    if (own_rank() == 2) std::this_thread::sleep_for(2s);
    if (own_rank() > 0) world().open(keys[0]).notify(counter{0});
    EXPECT_TRUE(own_rank() > 0 || (own.wait(counter{0}, 2) && world().flush()));
}

}  // namespace
