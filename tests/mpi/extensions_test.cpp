// Strong ordering and notified access.
#include <farside/mpi_ext.h>
#include <gmock/gmock.h>

#include <array>
#include <farside/mpi.hpp>
#include <thread>

#include "../tools/pattern.hpp"
#include "words.hpp"

namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

info_with ordering_info(const char* value) { return {"farside_strong_ordering", value}; }

MPI_Count value_of(MPI_Win win, int index) {
    MPI_Count value = -1;
    Farside_Win_get_notify_value(win, index, &value);
    return value;
}

// Rank 0 hands data of each size to the last rank, which checks it at the sign and then asks for more.
template <class Give, class Await>
void hand_over(const test_window& window, Give give, Await await) {
    Farside_Win_set_num_notify(window, MPI_INFO_NULL, 2);
    const lock_all_epoch epoch{window};
    const int reader = world_size() - 1;
    std::vector<std::uint8_t> sent;
    for (std::size_t round = 0; round < static_cast<std::size_t>(std::max(scaled(60), 15)); ++round) {
        const std::size_t at = round % 61;
        if (world_rank() == 0) {
            sent.assign(size_for(round), mark_of(round));
            give(sent, reader, window.at(reader, at), round);
        }
        if (world_rank() == reader) {
            const std::span landed = window.memory<std::uint8_t>().subspan(at, size_for(round));
            await(landed, round);
            ASSERT_TRUE(is_whole(landed, mark_of(round))) << landed.size() << " bytes";
            Farside_Put_notify(nullptr, 0, MPI_BYTE, 0, window.at(0), 0, MPI_BYTE, 1, window);
        }
        if (world_rank() != 0) continue;
        Farside_Win_wait_notify(window, 1, static_cast<MPI_Count>(round) + 1, nullptr);
        MPI_Win_flush_local(reader, window);
    }
}

TEST_P(EveryFlavor, G4TheLastByteOfAPutLandsLast) {
    // One rank's word is enough.
    const test_window window{GetParam(), largest_size + 64,
                             ordering_info(world_rank() == 0 ? " Yes" : "false")};
    EXPECT_EQ(info_of(window, "farside_strong_ordering"), "true");
    hand_over(
        window,
        [&](std::span<std::uint8_t> data, int rank, MPI_Aint at, std::size_t round) {
            const auto count = static_cast<int>(data.size());
            if (count == 8) return void(MPI_Put(data.data(), 1, MPI_LONG, rank, at, 1, MPI_LONG, window));
            if (round % 2 == 0 || count % 8 != 0) {
                return void(MPI_Put(data.data(), count, MPI_BYTE, rank, at, count, MPI_BYTE, window));
            }
            MPI_Datatype backwards = MPI_DATATYPE_NULL;
            MPI_Type_vector(count / 8, 8, -8, MPI_BYTE, &backwards);
            MPI_Type_commit(&backwards);
            MPI_Put(&data[data.size() - 8], 1, backwards, rank, at, count, MPI_BYTE, window);
            MPI_Type_free(&backwards);
        },
        [&](std::span<std::uint8_t> landed, std::size_t round) {
            while (!last_byte_is(landed, mark_of(round))) {
                round % 4 < 2 ? void(MPI_Win_sync(window)) : std::this_thread::yield();
            }
        });
}

TEST(StrongOrdering, IsOffUnlessAskedForAndNeverSilentlyIgnored) {
    const test_window relaxed{flavor::created, 8};
    MPI_Win_set_errhandler(relaxed, MPI_ERRORS_RETURN);
    EXPECT_THAT(message_of(MPI_Win_set_info(relaxed, ordering_info("true"))), HasSubstr("when it is made"));
    EXPECT_EQ(info_of(relaxed, "farside_strong_ordering"), "false");

    MPI_Comm lenient = MPI_COMM_NULL;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &lenient);
    MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
    EXPECT_THAT(message_of(MPI_Win_create_dynamic(ordering_info("ture"), lenient, &win)),
                HasSubstr("is \"ture\""));
    MPI_Comm_free(&lenient);
}

// The reader only polls the counter, which must make progress and acquire.
TEST_P(EveryFlavor, G5ANotificationFollowsItsDataAndComesOnce) {
    const test_window window{GetParam(), largest_size + 64};
    hand_over(
        window,
        [&](std::span<std::uint8_t> data, int rank, MPI_Aint at, std::size_t round) {
            const auto count = static_cast<int>(data.size());
            MPI_Datatype type = MPI_UINT8_T;
            round % 2 == 0 ? Farside_Put_notify(data.data(), count, type, rank, at, count, type, 0, window)
                           : Farside_Accumulate_notify(data.data(), count, type, rank, at, count, type,
                                                       MPI_REPLACE, 0, window);
        },
        [&](std::span<std::uint8_t> /*landed*/, std::size_t round) {
            MPI_Count value = 0;
            while ((value = value_of(window, 0)) == static_cast<MPI_Count>(round)) {
            }
            ASSERT_EQ(value, round + 1);
        });
}

TEST_P(EveryFlavor, EveryNotifiedCallMovesItsDataAndCounts) {
    const test_window window{GetParam(), 4 * sizeof(long)};
    Farside_Win_set_num_notify(window, MPI_INFO_NULL, 1);
    const int to = next_rank();
    MPI_Datatype type = MPI_LONG;
    const long one = 1;
    std::array<long, 8> got{};
    std::array<MPI_Request, 8> requests{};
    const auto at = [&](std::size_t word) { return window.at(to, word * sizeof(long)); };

    MPI_Win_lock(MPI_LOCK_SHARED, to, 0, window);
    Farside_Put_notify(&one, 1, type, to, at(0), 1, type, 0, window);
    Farside_Put_notify_c(&one, 1, type, to, at(1), 1, type, 0, window);
    Farside_Rput_notify(&one, 1, type, to, at(2), 1, type, 0, window, requests.data());
    Farside_Rput_notify_c(&one, 1, type, to, at(3), 1, type, 0, window, &requests[1]);
    MPI_Win_flush(to, window);
    Farside_Get_notify(got.data(), 1, type, to, at(0), 1, type, 0, window);
    Farside_Get_notify_c(&got[1], 1, type, to, at(1), 1, type, 0, window);
    Farside_Rget_notify(&got[2], 1, type, to, at(2), 1, type, 0, window, &requests[2]);
    Farside_Rget_notify_c(&got[3], 1, type, to, at(3), 1, type, 0, window, &requests[3]);
    MPI_Win_flush(to, window);
    Farside_Accumulate_notify(&one, 1, type, to, at(0), 1, type, MPI_SUM, 0, window);
    Farside_Accumulate_notify_c(&one, 1, type, to, at(0), 1, type, MPI_SUM, 0, window);
    Farside_Raccumulate_notify(&one, 1, type, to, at(0), 1, type, MPI_SUM, 0, window, &requests[4]);
    Farside_Raccumulate_notify_c(&one, 1, type, to, at(0), 1, type, MPI_SUM, 0, window, &requests[5]);
    Farside_Get_accumulate_notify(&one, 1, type, &got[4], 1, type, to, at(0), 1, type, MPI_SUM, 0, window);
    Farside_Get_accumulate_notify_c(&one, 1, type, &got[5], 1, type, to, at(0), 1, type, MPI_SUM, 0, window);
    Farside_Rget_accumulate_notify(&one, 1, type, &got[6], 1, type, to, at(0), 1, type, MPI_SUM, 0, window,
                                   &requests[6]);
    Farside_Rget_accumulate_notify_c(&one, 1, type, &got[7], 1, type, to, at(0), 1, type, MPI_SUM, 0, window,
                                     &requests[7]);
    Farside_Put_notify(&one, 1, type, MPI_PROC_NULL, 0, 1, type, 99, window);
    MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
    MPI_Win_unlock(to, window);
    EXPECT_THAT(got, ElementsAre(1, 1, 1, 1, 5, 6, 7, 8));

    MPI_Count value = 0;
    Farside_Win_wait_notify(window, 0, 16, &value);
    EXPECT_THAT(window.memory<long>(), ElementsAre(9, 1, 1, 1));
    barrier();
    Farside_Win_reset_notify_value(window, 0, &value);
    EXPECT_EQ(std::pair(value, value_of(window, 0)), (std::pair<MPI_Count, MPI_Count>{16, 0}));
}

TEST(Notifications, CountersLieOutsideTheUsersMemoryAndMayDifferByRank) {
    std::vector<long> guarded(3000, 7);
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_create(&guarded[1000], sizeof(long), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    expect_served(win);
    for (const int least : {300, 1}) {
        Farside_Win_set_num_notify(win, MPI_INFO_NULL, least + world_rank());
        EXPECT_EQ(value_of(win, 0), 0);
        int count = 0;
        Farside_Win_get_num_notify(win, next_rank(), &count);
        EXPECT_EQ(count, least + next_rank());
        MPI_Win_fence(0, win);
        for (int index = 0; index < count; ++index) {
            Farside_Put_notify(nullptr, 0, MPI_INT, next_rank(), 0, 0, MPI_INT, index, win);
        }
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        EXPECT_EQ(value_of(win, least + world_rank() - 1), 1);
    }
    MPI_Win_free(&win);
    EXPECT_THAT(guarded, Each(7));
}

TEST_P(EveryFlavor, ARefusedNotifiedCallNeitherMovesDataNorCounts) {
    const test_window window{GetParam(), sizeof(long)};
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    const long one = 1;
    const auto put_at = [&](std::size_t offset, int index) {
        return class_of(Farside_Put_notify(&one, 1, MPI_LONG, next_rank(), window.at(next_rank(), offset), 1,
                                           MPI_LONG, index, window));
    };
    EXPECT_EQ(put_at(0, 0), MPI_ERR_RMA_SYNC);
    {
        const lock_all_epoch epoch{window};
        EXPECT_EQ(put_at(0, 0), FARSIDE_ERR_RMA_NOTIFICATION);
        Farside_Win_set_num_notify(window, MPI_INFO_NULL, 2);
        EXPECT_EQ(put_at(0, 2), FARSIDE_ERR_RMA_NOTIFICATION);
        EXPECT_EQ(put_at(0, -1), FARSIDE_ERR_RMA_NOTIFICATION);
        EXPECT_EQ(put_at(1, 0), MPI_ERR_RMA_RANGE);
    }
    int count = 0;
    EXPECT_EQ(class_of(Farside_Win_get_num_notify(window, MPI_PROC_NULL, &count)), MPI_ERR_RANK);
    EXPECT_EQ(class_of(Farside_Win_wait_notify(window, 2, 1, nullptr)), FARSIDE_ERR_RMA_NOTIFICATION);
    EXPECT_EQ(class_of(Farside_Win_get_notify_value(window, 0, nullptr)), MPI_ERR_ARG);
    window.locally([&] { EXPECT_EQ(window.memory<long>()[0] + value_of(window, 0), 0); });
}

TEST(Notifications, OneRanksBadCountFailsAllAndChangesNothing) {
    const test_window window{flavor::created, 8};
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    Farside_Win_set_num_notify(window, MPI_INFO_NULL, 3);
    for (const int bad : {-1, FARSIDE_MAX_NUM_NOTIFY + 1}) {
        const int own = world_rank() == world_size() - 1 ? bad : 1;
        EXPECT_EQ(class_of(Farside_Win_set_num_notify(window, MPI_INFO_NULL, own)),
                  FARSIDE_ERR_RMA_NOTIFICATION);
        EXPECT_EQ(value_of(window, 2), 0);
    }
}

// The peer answers only once it has the message, which the host moves only while it is called.
TEST(Notifications, PollingAndWaitingKeepTheHostsMessagesMoving) {
    if (world_size() < 2) GTEST_SKIP() << "It takes two ranks.";
    const test_window window{flavor::allocated, 8};
    Farside_Win_set_num_notify(window, MPI_INFO_NULL, 1);
    const lock_all_epoch epoch{window};
    for (const MPI_Count round : {1, 2}) {
        await_with_a_message_pending(
            [&] { Farside_Put_notify(nullptr, 0, MPI_INT, 1, 0, 0, MPI_INT, 0, window); },
            [&] {
                if (round == 1) Farside_Win_wait_notify(window, 0, round, nullptr);
                while (value_of(window, 0) != round) {
                }
            });
    }
}

TEST(Library, FormsAGroupFromACommunicatorAndKeepsItsMessagesMoving) {
    MPI_Comm reversed = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank(), &reversed);
    const farside::group all = farside::group_of(reversed);
    MPI_Comm_free(&reversed);
    EXPECT_EQ(all.all_gather(world_rank()).front(), world_size() - 1);
    if (world_size() > 1) {
        await_with_a_message_pending([&] { all.send(farside::rank{world_size() - 2}, {}); },
                                     [&] { EXPECT_EQ(all.receive().index(), 0); });
    }
    all.barrier();
}

}  // namespace
