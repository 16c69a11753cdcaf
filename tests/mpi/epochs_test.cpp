// Locks, and post/start/complete/wait. What goes wrong here hangs or differs.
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
        put(window, 0, 0, 1);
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
    if (world_rank() == 1) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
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
