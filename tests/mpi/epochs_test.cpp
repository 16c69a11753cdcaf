// Locks, and post/start/complete/wait. What goes wrong here hangs or differs.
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
    if (world_rank() != 0) {
        MPI_Win_lock_all(0, window);
        get(window, 1, 0);  // A remote rank's lock is held only from its first use.
    }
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
    if (world_size() > 2 && (world_spans_hosts() || is_remote(next_rank()))) {
        GTEST_SKIP() << "Shares taken on first use keep no order.";
    }
    if (world_rank() == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Win_flush(1, window);
    }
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

// Rank 1 keeps its share until rank 2 has one, although rank 0 is waiting to write.
TEST(Locks, LockAllPassesAWaitingWriter) {
    if (world_size() < 3) GTEST_SKIP() << "It takes three ranks.";
    const test_window window{flavor::allocated, sizeof(long)};
    window.locally([] {});
    if (world_rank() == 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Win_flush(0, window);
    }
    barrier();
    if (world_rank() == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        EXPECT_EQ(get(window, 0, 0), 1);
        MPI_Win_unlock(0, window);
    } else if (world_rank() == 1) {
        while (fetch(window, 0, 0) == 0) {
        }
        MPI_Win_unlock(0, window);
    } else if (world_rank() == 2) {
        std::this_thread::sleep_for(std::chrono::milliseconds{20});
        const lock_all_epoch epoch{window};
        fetch(window, 0, 0, 1, MPI_SUM);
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

// Nothing is flushed, so these travel with the request for the lock, and again whenever it is refused.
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

TEST_P(EveryFlavor, PostStartCompleteWaitAroundARing) {
    const test_window window{GetParam(), sizeof(long)};
    for (long round = 1; round <= scaled(2000); ++round) {
        // The direction alternates, and freed groups' handles come back with other members.
        const int to = round % 2 == 0 ? next_rank() : previous_rank();
        const int from = round % 2 == 0 ? previous_rank() : next_rank();
        MPI_Group origins = group_of({from});
        MPI_Group targets = group_of({to});
        MPI_Win_post(origins, 0, window);
        MPI_Win_start(targets, 0, window);
        const long value = round * 100 + world_rank();
        put(window, to, 0, value);
        MPI_Win_complete(window);
        MPI_Win_wait(window);
        ASSERT_EQ(window.memory<long>()[0], round * 100 + from);
        MPI_Group_free(&origins);
        MPI_Group_free(&targets);
    }
}

}  // namespace
