// Locks. What goes wrong here hangs or differs.
#include <array>
#include <thread>

#include "words.hpp"

namespace {

TEST_P(EveryFlavor, ExclusiveLocksExcludeEveryOtherKind) {
    const test_window window{GetParam(), 2 * sizeof(long)};
    const int rounds = scaled(3000);
    for (int round = 0; round < rounds; ++round) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        const long next = get(window, 0, 0) + 1;
        put(window, 0, 0, next);
        MPI_Win_flush(0, window);
        put(window, 0, 1, next);
        MPI_Win_unlock(0, window);

        round % 2 == 0 ? MPI_Win_lock_all(0, window) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        const long first = get(window, 0, 0);
        ASSERT_EQ(get(window, 0, 1), first);
        round % 2 == 0 ? MPI_Win_unlock_all(window) : MPI_Win_unlock(0, window);
    }
    expect_total(window, rounds);
}

TEST(Locks, TheFirstExclusiveLockWaitsForLockAll) {
    if (world_size() < 2) GTEST_SKIP() << "It takes two ranks.";
    const test_window window{flavor::allocated, sizeof(long)};
    if (world_rank() != 0) MPI_Win_lock_all(0, window);
    barrier();
    if (world_rank() == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        EXPECT_EQ(get(window, 1, 0), world_size() - 1);
        MPI_Win_unlock(1, window);
    } else {
        std::this_thread::sleep_for(std::chrono::milliseconds{20});
        fetch(window, 1, 0, 1, MPI_SUM);
        MPI_Win_unlock_all(window);
    }
}

// The other ranks poll under overlapping locks of one kind, until rank 0 has been let in with another.
TEST(Locks, NoKindStarvesAnother) {
    enum kind { shared, exclusive, exclusive_on_self, all };
    const auto under = [](kind how, const test_window& window, auto use) {
        const int rank = how == exclusive_on_self ? world_rank() : 0;
        how == all ? MPI_Win_lock_all(0, window)
                   : MPI_Win_lock(how == shared ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, rank, 0, window);
        std::this_thread::sleep_for(
            std::chrono::milliseconds{5 + world_rank()});  // Longer than anyone waits at first.
        const bool done = use(rank);
        how == all ? MPI_Win_unlock_all(window) : MPI_Win_unlock(rank, window);
        return done;
    };
    for (const auto& kinds :
         {std::pair{shared, exclusive}, std::pair{all, exclusive}, std::pair{exclusive_on_self, all}}) {
        const test_window window{flavor::allocated, sizeof(long)};
        const auto raise_flags = [&](int /*rank*/) {
            for (int rank = 0; rank < (kinds.second == all ? world_size() : 1); ++rank) {
                fetch(window, rank, 0, 1, MPI_SUM);
            }
            return true;
        };
        for (int round = 0; round < 3 && world_rank() == 0; ++round) under(kinds.second, window, raise_flags);
        while (world_rank() != 0 &&
               !under(kinds.first, window, [&](int rank) { return get(window, rank, 0) == 3; })) {
        }
        window.locally(
            [&] { EXPECT_EQ(window.memory<long>()[0], world_rank() == 0 || kinds.second == all ? 3 : 0); });
    }
}

TEST(Locks, LockAllDoesNotDeadlockWithLocksNestedInAnyOrder) {
    if (world_size() < 2) GTEST_SKIP() << "It takes two ranks.";
    const test_window window{flavor::allocated, sizeof(long)};
    if (world_rank() == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    barrier();
    if (world_rank() == 0) {
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        put(window, 0, 0, long_one);
        MPI_Win_unlock(0, window);
        MPI_Win_unlock(1, window);
    } else {
        const lock_all_epoch epoch{window};
        EXPECT_EQ(get(window, 0, 0), 1);
    }
}

// All lock the windows in the same order, and then use them in the other.
TEST(Locks, LockAllOnTwoWindowsTakesThemInCallOrder) {
    const test_window first{flavor::allocated, sizeof(long)};
    const test_window second{flavor::allocated, sizeof(long)};
    const int last = world_size() - 1;
    const int rounds = scaled(200);
    for (int round = 0; round < rounds; ++round) {
        const bool is_writer = (round + world_rank()) % 2 == 0;
        for (const test_window* each : {&first, &second}) {
            is_writer ? MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, *each) : MPI_Win_lock_all(0, *each);
        }
        const long seen = fetch(second, last, 0, is_writer ? 1 : 0, MPI_SUM);
        EXPECT_EQ(fetch(first, last, 0, is_writer ? 1 : 0, MPI_SUM), seen);
        for (const test_window* each : {&second, &first})
            is_writer ? MPI_Win_unlock(last, *each) : MPI_Win_unlock_all(*each);
    }
}

// Nothing is done in the window that is locked.
TEST(Locks, ServeAsAMutexForAnotherWindow) {
    const test_window mutex{flavor::created, sizeof(long)};
    const test_window data{flavor::created, sizeof(long)};
    const int rounds = scaled(300);
    MPI_Win_lock_all(0, data);
    for (int round = 0; round < rounds; ++round) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_size() - 1, 0, mutex);
        const long next = get(data, 0, 0) + 1;
        std::this_thread::yield();
        put(data, 0, 0, next);
        MPI_Win_flush(0, data);
        MPI_Win_unlock(world_size() - 1, mutex);

        MPI_Win_lock_all(0, mutex);
        const long seen = get(data, 0, 0);
        std::this_thread::yield();
        EXPECT_EQ(get(data, 0, 0), seen);
        MPI_Win_unlock_all(mutex);
    }
    MPI_Win_unlock_all(data);
    expect_total(data, rounds);
}

// The thread sanitizer would report what MPI's unified model allows.
__attribute__((no_sanitize("thread"))) bool is_raised(const volatile long& flag) { return flag != 0; }

enum class sharing { one_rank, all };

void share(sharing how, const test_window& window) {
    how == sharing::all ? MPI_Win_lock_all(0, window) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
}
void unshare(sharing how, const test_window& window) {
    how == sharing::all ? MPI_Win_unlock_all(window) : MPI_Win_unlock(0, window);
}

// Rank 1 keeps its share until rank 2 has had many, although a writer is waiting.
TEST(Locks, SharersPassAWriterThatWaitsForTheirPartner) {
    if (world_size() < 3) GTEST_SKIP() << "It takes three ranks.";
    constexpr long passes = 40;
    const int writer = world_size() > 3 ? 3 : 0;
    for (const sharing held : {sharing::one_rank, sharing::all}) {
        for (const sharing passing : {sharing::one_rank, sharing::all}) {
            const test_window window{flavor::allocated, sizeof(long)};
            if (world_rank() == 1) share(held, window);
            barrier();
            if (world_rank() == writer) {
                MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
                EXPECT_EQ(get(window, 0, 0), passes);
                MPI_Win_unlock(0, window);
            } else if (world_rank() == 1) {
                while (fetch(window, 0, 0) < passes) std::this_thread::yield();
                unshare(held, window);
            } else if (world_rank() == 2) {
                std::this_thread::sleep_for(std::chrono::milliseconds{10});
                for (long pass = 0; pass < passes; ++pass) {
                    share(passing, window);
                    fetch(window, 0, 0, 1, MPI_SUM);
                    unshare(passing, window);
                }
            }
        }
    }
}

// Rank 1 keeps its exclusive lock until rank 2 has had another, although rank 0 is waiting in lock_all.
TEST(Locks, AWriterPassesALockAllThatWaitsForItsPartner) {
    if (world_size() < 3) GTEST_SKIP() << "It takes three ranks.";
    const test_window window{flavor::allocated, sizeof(long)};
    if (world_rank() == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    barrier();
    if (world_rank() == 0) {
        const lock_all_epoch epoch{window};
        EXPECT_EQ(get(window, 2, 0), 1);
    } else if (world_rank() == 1) {
        MPI_Recv(nullptr, 0, MPI_BYTE, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Win_unlock(1, window);
    } else if (world_rank() == 2) {
        std::this_thread::sleep_for(std::chrono::milliseconds{10});
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window);
        put(window, 2, 0, long_one);
        MPI_Win_unlock(2, window);
        MPI_Send(nullptr, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    }
}

// Its grant from the exclusive lock is kept, and serves for the share.
TEST(Locks, AShareThatFollowsAnExclusiveLockAdmitsOthers) {
    const test_window window{flavor::created, sizeof(long)};
    const bool is_first = world_rank() == world_size() - 1;
    if (is_first) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        put(window, 0, 0, long_one);
        MPI_Win_unlock(0, window);
        share(sharing::one_rank, window);
    }
    barrier();
    if (!is_first) share(sharing::one_rank, window);
    EXPECT_EQ(get(window, 0, 0), 1);
    barrier();
    unshare(sharing::one_rank, window);
}

// The last rank makes no call of MPI's until rank 0 has had each lock that it had.
TEST(Locks, ARankThatComputesHoldsNobodyUpWithWhatItHasReleased) {
    if (world_size() < 2) GTEST_SKIP() << "It takes two ranks.";
    const int last = world_size() - 1;
    for (const bool last_writes : {true, false}) {
        const test_window window{flavor::created, sizeof(long)};
        const test_window flag{flavor::created, sizeof(long)};
        const lock_all_epoch epoch{flag};
        const auto write = [&] {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
            fetch(window, 0, 0, 1, MPI_SUM);
            MPI_Win_unlock(0, window);
        };
        const auto read = [&](sharing how, long due) {
            share(how, window);
            EXPECT_EQ(get(window, 0, 0), due);
            unshare(how, window);
        };
        if (world_rank() == last) last_writes ? write() : (read(sharing::all, 0), read(sharing::one_rank, 0));
        barrier();
        if (world_rank() == 0) {
            read(sharing::all, last_writes ? 1 : 0);
            write();
            fetch(flag, last, 0, 1, MPI_SUM);
        }
        while (world_rank() == last && !is_raised(flag.memory<long>()[0])) std::this_thread::yield();
    }
}

// All lock the same ranks in the same order, in two windows, and then use them in the other order.
TEST(Locks, AreGrantedInCallOrder) {
    const test_window first{flavor::created, sizeof(long)};
    const test_window second{flavor::allocated, sizeof(long)};
    const std::array<std::pair<const test_window*, int>, 2> order{{{&first, world_size() - 1}, {&second, 0}}};
    const int rounds = scaled(1000);
    for (int round = 0; round < rounds; ++round) {
        for (const auto& [window, rank] : order) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, *window);
        const long next = get(second, 0, 0) + 1;
        EXPECT_EQ(get(first, world_size() - 1, 0), next - 1);
        for (const auto& [window, rank] : order) put(*window, rank, 0, next);
        for (const auto& [window, rank] : order) MPI_Win_unlock(rank, *window);
    }
    expect_total(second, rounds);
}

// Nothing is flushed, so the unlock travels with these.
TEST_P(EveryFlavor, WholeEpochsUnderContentionHappenOnceAndAlone) {
    constexpr int large = 6000;
    const test_window window{GetParam(), (large + 2) * sizeof(long)};
    const std::vector<long> ones(large, 1);
    const int rounds = scaled(2000);
    for (int round = 0; round < rounds; ++round) {
        std::array<long, 2> seen{-1, -2};
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Fetch_and_op(ones.data(), seen.data(), MPI_LONG, 0, window.at(0), MPI_SUM, window);
        if (round % 50 == 0) {
            MPI_Accumulate(ones.data(), large, MPI_LONG, 0, window.at(0, 16), large, MPI_LONG, MPI_SUM,
                           window);
        }
        MPI_Fetch_and_op(ones.data(), &seen[1], MPI_LONG, 0, window.at(0, 8), MPI_SUM, window);
        MPI_Win_unlock(0, window);
        ASSERT_EQ(seen[0], seen[1]);
    }
    expect_total(window, rounds);
}

// Rank 0 holds its own lock until rank 1, who is waiting for it, has got through on other windows.
TEST(Locks, AWaitForOneHoldsUpNoOtherWindow) {
    if (world_size() < 2 || !threads_are_allowed()) GTEST_SKIP() << "It takes two ranks and --threads.";
    const test_window locked{flavor::created, sizeof(long)};
    const test_window other{flavor::created, sizeof(long)};
    const lock_all_epoch epoch{other};
    if (world_rank() == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, locked);
    barrier();
    if (world_rank() == 1) {
        const std::jthread waiter{[&] {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, locked);
            EXPECT_EQ(fetch(locked, 0, 0), 7);
            MPI_Win_unlock(0, locked);
        }};
        std::this_thread::sleep_for(std::chrono::milliseconds{10});
        fetch(other, 0, 0, 1, MPI_SUM);
    } else if (world_rank() == 0) {
        while (fetch(other, 0, 0) == 0) {
        }
        fetch(locked, 0, 0, 7, MPI_REPLACE);
        MPI_Win_unlock(0, locked);
    }
}

}  // namespace
