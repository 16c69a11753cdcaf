// Peers that die, stall or flood, and limits that run out. tests/jobs/network.cmake runs these with a
// time-out of one second. Those that lose a peer have a job each, and end it themselves.
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "process_status.hpp"
#include "words.hpp"

namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr int large = 1 << 18;

void expect_loss(int code, const char* cause, const char* peer = "world rank 1 on host1") {
    EXPECT_EQ(class_of(code), MPI_ERR_OTHER);
    if (!world_spans_hosts()) {
        EXPECT_THAT(message_of(code), HasSubstr("of this host over shm: it has ended"));
        return;
    }
    if (network_due() == "tcp") {
        EXPECT_THAT(message_of(code),
                    testing::AllOf(HasSubstr(peer), HasSubstr("rail1 (10.88.1."), HasSubstr(cause)));
        return;
    }
    // The cause is whatever the device or the provider meets first.
    EXPECT_THAT(message_of(code),
                testing::ContainsRegex(peer + std::string{" over (rxe1|siw1|rail1 \\(.*\\)): [A-Za-z]"}));
}

// Rank 1 is killed or cut off, and rank 0 meets that in one of several calls.
class LostPeer : public testing::TestWithParam<bool> {
protected:
    void SetUp() override { MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN); }

    void lose_rank_1() const {
        barrier();
        // In the guest that has the devices, all ranks share the links.
        const bool shares_links = network_due() == "verbs";
        if (world_rank() == 0 && shares_links && !is_killed()) {
            ASSERT_EQ(std::system("ip link set rail1 down"), 0);
        }
        if (world_rank() != 1) return std::this_thread::sleep_for(shares_links ? 1000ms : 200ms);
        if (is_killed()) {
            if (fork() == 0) pause();  // A child must not keep the connections alive.
            raise(SIGKILL);
        }
        ASSERT_TRUE(shares_links || std::system("ip address flush dev rail1") == 0);
        pause();
    }
    static bool is_killed() { return GetParam(); }
    static const char* cause() { return is_killed() ? "closed the connection" : "gone silent"; }

    test_window window{flavor::created, large * sizeof(long)};
    std::vector<long> data = std::vector<long>(large);
};
INSTANTIATE_TEST_SUITE_P(Faults, LostPeer, testing::Bool(),
                         [](const auto& each) { return each.param ? "Killed" : "Silent"; });

TEST_P(LostPeer, FailsEveryLaterCall) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Win_lock_all(0, window);
    get(window, 1, 0);
    lose_rank_1();
    const int code = MPI_Put(data.data(), large, MPI_LONG, 1, 0, large, MPI_LONG, window);
    expect_loss(code != MPI_SUCCESS ? code : MPI_Win_flush(1, window), cause());
    for (int round = 0; round < 100'000; ++round) put(window, 1, 0, data[0]);
    ASSERT_EQ(MPI_Rget(data.data(), 1, MPI_LONG, 1, 0, 1, MPI_LONG, window, &request), MPI_SUCCESS);
    expect_loss(MPI_Wait(&request, MPI_STATUS_IGNORE), cause());
    expect_loss(MPI_Win_unlock_all(window), cause());
    const int at_lock = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    expect_loss(at_lock != MPI_SUCCESS ? at_lock : MPI_Win_unlock(1, window), cause());
    expect_loss(MPI_Win_fence(0, window), cause());
    MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, window);
    EXPECT_EQ(fetch(window, 0, 0, 1, MPI_SUM), 0);
    EXPECT_EQ(MPI_Win_unlock(0, window), MPI_SUCCESS);
    end_job();
}

TEST_P(LostPeer, EndsAFence) {
    lose_rank_1();
    expect_loss(MPI_Win_fence(0, window), cause());
    end_job();
}

TEST_P(LostPeer, EndsTheWaitForItsPost) {
    lose_rank_1();
    expect_loss(MPI_Win_start(group_of({1}), 0, window), cause());
    end_job();
}

TEST_P(LostPeer, EndsTheWaitForItsComplete) {
    if (world_rank() == 0) MPI_Win_post(group_of({1}), 0, window);
    if (world_rank() == 1) MPI_Win_start(group_of({0}), 0, window);
    lose_rank_1();
    expect_loss(MPI_Win_wait(window), cause());
    end_job();
}

// It holds the lock of the last rank but for itself: rank 0's own, or with three a remote one.
TEST_P(LostPeer, EndsTheWaitForItsLock) {
    const int locked = world_size() > 2 ? 2 : 0;
    if (world_rank() == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, locked, 0, window);
        MPI_Win_unlock(locked, window);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, locked, 0, window);  // With the grant that it has kept.
        put(window, locked, 0, data[0]);
        MPI_Win_flush(locked, window);
    }
    lose_rank_1();
    if (world_rank() == 2) pause();
    expect_loss(MPI_Win_lock(MPI_LOCK_SHARED, locked, 0, window), cause());
    expect_loss(MPI_Win_lock_all(0, window), cause());
    end_job();
}

TEST_P(LostPeer, HoldsNobodyUpWithALockThatItHasReleased) {
    if (world_rank() == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        put(window, 0, 0, long_one);
        MPI_Win_unlock(0, window);
        std::this_thread::sleep_for(100ms);  // Its host gives the phase back within 40 ms.
    }
    lose_rank_1();
    ASSERT_EQ(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window), MPI_SUCCESS);
    EXPECT_EQ(get(window, 0, 0), 1);
    EXPECT_EQ(MPI_Win_unlock(0, window), MPI_SUCCESS);
    EXPECT_EQ(MPI_Win_lock_all(0, window), MPI_SUCCESS);
    end_job();
}

// Ranks 0 and 1 are neighbours, and rank 2 keeps the lock of rank 1.
TEST_P(LostPeer, EndsTheWaitForALockThatOnlyItCouldRecall) {
    ASSERT_EQ(world_size(), 3);
    if (world_rank() == 2) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window), MPI_Win_unlock(1, window);
    lose_rank_1();
    if (world_rank() == 2) pause();
    EXPECT_THAT(message_of(MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window)), HasSubstr("rank 1 is gone"));
    end_job();
}

// On one host, rank 1 dies while it waits in lock_all. Rank 0 then waits long for rank 2, which is alive.
TEST_P(LostPeer, ThatHeldNothingHoldsNobodyUp) {
    ASSERT_EQ(world_size(), 3);
    if (world_rank() == 2) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    barrier();
    if (world_rank() == 1) {
        const std::jthread killer{[] { std::this_thread::sleep_for(100ms), raise(SIGKILL); }};
        MPI_Win_lock_all(0, window);
    }
    std::this_thread::sleep_for(world_rank() == 0 ? 300ms : 800ms);
    if (world_rank() == 2) MPI_Win_unlock(0, window), pause();
    EXPECT_EQ(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window), MPI_SUCCESS);
    EXPECT_EQ(MPI_Win_unlock(0, window), MPI_SUCCESS);
    EXPECT_EQ(MPI_Win_lock_all(0, window), MPI_SUCCESS);
    end_job();
}

// Rank 2 has the lock, 3 is first in its queue, and rank 1 is one of five sharers.
TEST_P(LostPeer, EndsTheWaitBehindAnotherWaiter) {
    ASSERT_EQ(world_size(), 8);
    if (world_rank() == 1 || world_rank() >= 4) MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, window);
    barrier();
    if (world_rank() == 1) std::this_thread::sleep_for(100ms), raise(SIGKILL);
    if (world_rank() == 3) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window);
    if (world_rank() != 0) pause();
    std::this_thread::sleep_for(50ms);
    expect_loss(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window), cause());
    end_job();
}

// The last host is two levels below the first in the tree of leaders.
TEST_P(LostPeer, EndsTheWaitForItsLockAll) {
    const int doomed = world_size() - 1;
    if (world_rank() == doomed) MPI_Win_lock_all(0, window);
    barrier();
    if (world_rank() == doomed) std::this_thread::sleep_for(100ms), raise(SIGKILL);
    if (world_rank() != 0) pause();
    const int code = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    // This rank may never have been connected to it.
    expect_loss(code, "", ("world rank " + std::to_string(doomed)).c_str());
    end_job();
}

// Rank 0 loses one of two rails to rank 1, and with it a part of a striped put.
class LostRail : public testing::Test {
protected:
    void SetUp() override {
        MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
        MPI_Win_lock_all(0, window);
        for (int round = 0; round < 3 && world_rank() == 0; ++round) put_all(), MPI_Win_flush(1, window);
        MPI_Win_unlock_all(window);
    }
    void put_all() const { MPI_Put(data.data(), large, MPI_LONG, 1, 0, large, MPI_LONG, window); }
    static void set_rail(bool works) {
        ASSERT_EQ(std::system(works ? "ip neighbour delete 10.88.1.2 dev rail1"
                                    : "ip neighbour replace 10.88.1.2 lladdr 02:00:00:00:00:01 dev rail1"),
                  0);
    }

    test_window window{flavor::created, large * sizeof(long)};
    std::vector<long> data = std::vector<long>(large, 1);
};

TEST_F(LostRail, TheNextHolderIsToldAndNothingArrivesLater) {
    if (world_rank() == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Win_flush(1, window);
        set_rail(false);
        put_all();
        expect_loss(MPI_Win_unlock(1, window), "gone silent");
        std::fill(data.begin(), data.end(), -1);
        set_rail(true);
    }
    barrier();
    if (world_rank() == 0) pause();
    EXPECT_THAT(message_of(MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window)),
                HasSubstr("rank 0 has lost operations"));
    std::this_thread::sleep_for(1500ms);  // TCP would send again within that.
    EXPECT_THAT(window.memory<long>(), testing::Each(1));
    end_job();
}

TEST_F(LostRail, TheTargetOfAnEpochIsTold) {
    if (world_rank() == 0) {
        MPI_Win_start(group_of({1}), 0, window);
        set_rail(false);
        put_all();
        expect_loss(MPI_Win_complete(window), "gone silent");
        set_rail(true);
    } else {
        MPI_Win_post(group_of({0}), 0, window);
    }
    barrier();
    if (world_rank() == 0) pause();
    EXPECT_THAT(message_of(MPI_Win_wait(window)), HasSubstr("rank 0 has lost operations"));
    end_job();
}

// Rank 1 keeps a lock and a phase, and only the connections that it has dialled fail.
TEST(Faults, AReleaseThatCannotBeSentStillEndsTheWait) {
    const test_window window{flavor::created, sizeof(long)};
    if (world_rank() == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        put(window, 0, 0, long_one);
        MPI_Win_unlock(0, window);
        for (int number = 0; number < 1024; ++number) {
            sockaddr_in far{};
            socklen_t size = sizeof far;
            if (getpeername(number, reinterpret_cast<sockaddr*>(&far), &size) != 0 ||
                far.sin_family != AF_INET)
                continue;
            if (ntohs(far.sin_port) == 20000) shutdown(number, SHUT_RDWR);
        }
    }
    barrier();
    if (world_rank() == 1) pause();
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    EXPECT_EQ(get(window, 0, 0), 1);
    MPI_Win_unlock(0, window);
    MPI_Win_lock_all(0, window);
    end_job();
}

// Rank 1 holds rank 2's lock, and only the path between those two fails.
TEST(Faults, AWaiterIsToldOfALossBetweenTwoOthers) {
    const test_window window{flavor::created, sizeof(long)};
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    if (world_rank() == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window);
        MPI_Win_flush(2, window);
        ASSERT_EQ(std::system("ip neighbour replace 10.88.1.3 lladdr 02:00:00:00:00:01 dev rail1"), 0);
        MPI_Win_unlock(2, window);
    }
    barrier();
    if (world_rank() != 0) pause();
    EXPECT_THAT(message_of(MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, window)),
                HasSubstr("rank 1 has lost operations"));
    end_job();
}

TEST(Faults, AStoppedTargetIsNotTakenForDead) {
    constexpr int count = 4 << 20;  // More than the kernels buffer.
    const test_window window{flavor::created, count * sizeof(long)};
    MPI_Win_fence(0, window);
    if (world_rank() == 1) {
        const pid_t stopped = getpid();
        const pid_t waker = fork();
        if (waker == 0) sleep(3), kill(stopped, SIGCONT), _exit(0);
        raise(SIGSTOP);
        waitpid(waker, nullptr, 0);
    }
    const std::vector<long> sevens(count, 7);
    if (world_rank() == 0) {
        std::this_thread::sleep_for(100ms);
        MPI_Put(sevens.data(), count, MPI_LONG, 1, 0, count, MPI_LONG, window);
    }
    MPI_Win_fence(0, window);
    EXPECT_TRUE(world_rank() != 1 || std::ranges::equal(window.memory<long>(), sevens));
}

TEST(Faults, NeitherIsOneThatHoldsALockOrIsLateForAFence) {
    const test_window window{flavor::created, sizeof(long)};
    if (world_rank() == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    barrier();
    if (world_rank() == 1) {
        std::this_thread::sleep_for(1500ms);
        static constexpr long five = 5;
        put(window, 0, 0, five);
        MPI_Win_unlock(0, window);
        std::this_thread::sleep_for(1500ms);
    } else {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        EXPECT_EQ(get(window, 0, 0), 5);
        MPI_Win_unlock(0, window);
    }
    MPI_Win_fence(0, window);
}

TEST(Faults, RanksThatFloodEachOtherNeitherDeadlockNorGrow) {
    const test_window window{flavor::created, 3 * large * sizeof(long)};
    std::fill(window.memory<long>().begin(), window.memory<long>().end(), 0);
    const std::vector<long> ones(large, 1);
    std::vector<long> results(large, -1);
    const int to = next_rank();
    const auto flood = [&](int rounds) {
        const lock_all_epoch epoch{window};
        for (int round = 0; round < rounds; ++round) {
            MPI_Put(ones.data(), large, MPI_LONG, to, large * sizeof(long), large, MPI_LONG, window);
            MPI_Get(results.data(), large / 2, MPI_LONG, to, 2 * large * sizeof(long), large / 2, MPI_LONG,
                    window);
            for (std::size_t word = large / 2; word < large; word += 2) {
                MPI_Fetch_and_op(ones.data(), &results[word], MPI_LONG, to, 0, MPI_SUM, window);
            }
        }
    };
    barrier();
    const long at_start = resident_kib("RssAnon");
    flood(10);
    barrier();
    const long at_usual_load = resident_kib("RssAnon");
    flood(100);
    window.locally([&] { EXPECT_EQ(window.memory<long>()[0], 110L * large / 4); });
    std::printf("Grown by %ld KB, and at ten times the load by %ld KB.\n", at_usual_load - at_start,
                resident_kib("RssAnon") - at_start);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    EXPECT_LT(resident_kib("RssAnon") - at_start, 2 * 4096);  // For two rails.
#endif
}

class no_descriptors {
public:
    no_descriptors() {
        for (int number = 0; (number = dup(0)) >= 0 && taken_.size() < 100'000;) taken_.push_back(number);
    }
    no_descriptors(const no_descriptors&) = delete;
    no_descriptors& operator=(const no_descriptors&) = delete;
    ~no_descriptors() {
        for (const int number : taken_) close(number);
        setrlimit(RLIMIT_NOFILE, &before_);
    }

private:
    static rlimit lower_limit() {
        rlimit before{};
        getrlimit(RLIMIT_NOFILE, &before);
        const rlimit low{std::min<rlim_t>(before.rlim_cur, 256), before.rlim_max};
        setrlimit(RLIMIT_NOFILE, &low);
        return before;
    }

    rlimit before_ = lower_limit();
    std::vector<int> taken_;
};

// Rank 0 has yet to connect to rank 3. The parameter is which of them has no descriptors.
class OutOfDescriptors : public testing::TestWithParam<int> {
protected:
    test_window window{flavor::created, sizeof(long)};
    std::optional<no_descriptors> lack;

    void SetUp() override {
        MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
        for (int round = 0; round < 2; ++round) {  // The host makes its own connections in the first.
            if (round == 1 && world_rank() == GetParam()) lack.emplace();
            barrier();
        }
    }
};
INSTANTIATE_TEST_SUITE_P(Faults, OutOfDescriptors, testing::Values(0, 3),
                         [](const auto& each) { return each.param == 0 ? "Origin" : "Target"; });

TEST_P(OutOfDescriptors, ForAMomentOnlyDelays) {
    {
        const std::jthread relief{[&] { std::this_thread::sleep_for(100ms), lack.reset(); }};
        const lock_all_epoch epoch{window};
        if (world_rank() == 0) fetch(window, 3, 0, 1, MPI_SUM);
    }
    window.locally([&] { EXPECT_EQ(window.memory<long>()[0], world_rank() == 3 ? 1 : 0); });
}

TEST_P(OutOfDescriptors, ForGoodIsAnError) {
    if (world_rank() != 0) pause();
    expect_loss(MPI_Win_lock(MPI_LOCK_SHARED, 3, 0, window), "too many open files", "world rank 3 on host3");
    lack.reset();
    end_job();
}

// Rank 1's own, of which the host MPI has none on rail1.
sockaddr_in farsides_door() {
    for (int number = 0; number < 1024; ++number) {
        sockaddr_in bound{};
        socklen_t size = sizeof bound;
        int listens = 0;
        if (getsockname(number, reinterpret_cast<sockaddr*>(&bound), &size) != 0 ||
            bound.sin_family != AF_INET) {
            continue;
        }
        size = sizeof listens;
        getsockopt(number, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
        if (listens != 0 && ntohl(bound.sin_addr.s_addr) == 0x0a580102) return bound;
    }
    return {};
}

TEST(Faults, StrangersChangeNothingAndHoldUpNobody) {
    const test_window window{flavor::created, 2 * sizeof(long)};
    sockaddr_in door = farsides_door();
    MPI_Bcast(&door, sizeof door, MPI_BYTE, 1, MPI_COMM_WORLD);
    ASSERT_TRUE(ntohs(door.sin_port) >= 50000 && ntohs(door.sin_port) <= 50010)
        << "FARSIDE_PORTS is set to these.";
    std::vector<int> strangers;
    MPI_Win_lock_all(0, window);
    for (int round = 0; round < 200 && world_rank() != 1; ++round) {
        strangers.push_back(socket(AF_INET, SOCK_STREAM, 0));
        ASSERT_EQ(connect(strangers.back(), reinterpret_cast<sockaddr*>(&door), sizeof door), 0);
        // A wrong key, and then a frame that would put 99 in the second word. Some send only a part, or
        // nothing.
        const std::array<std::uint64_t, 6> words{1, 2, 24 | 8ULL << 32, 0x08'00'06'01'00, 8, 99};
        send(strangers.back(), words.data(),
             static_cast<std::size_t>(round % 4) * 16 - (round % 8 == 1 ? 5 : 0), MSG_NOSIGNAL);
        if (round > 100) fetch(window, 1, 0, 1, MPI_SUM);  // Rank 2 connects only now.
    }
    MPI_Win_unlock_all(window);
    window.locally([&] {
        EXPECT_EQ(window.memory<long>()[0], world_rank() == 1 ? 99 * (world_size() - 1) : 0);
        EXPECT_EQ(window.memory<long>()[1], 0);
    });
    for (const int each : strangers) close(each);
}

}  // namespace
