#include <gmock/gmock.h>

#include <array>
#include <limits>

#include "support.hpp"

namespace {

using testing::HasSubstr;

#define EXPECT_CLASS(call, error_class) EXPECT_EQ(class_of(call), error_class)

// Whatever a test has had refused, no byte may have changed, and the window must still work.
class BadInput : public testing::TestWithParam<flavor> {
protected:
    static constexpr int words = 16;

    void SetUp() override { MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN); }

    void TearDown() override {
        window.locally([&] { EXPECT_THAT(window.memory<long>(), testing::Each(0)); });
        EXPECT_THAT(result, testing::Each(-1));
        EXPECT_EQ(MPI_Win_fence(0, window), MPI_SUCCESS);
        EXPECT_EQ(put(to, at), MPI_SUCCESS);
        EXPECT_EQ(MPI_Win_fence(0, window), MPI_SUCCESS);
        EXPECT_EQ(window.memory<long>()[0], 1);
    }

    int put(int rank, MPI_Aint displacement, int count = 1, MPI_Datatype type = MPI_LONG) const {
        return MPI_Put(source.data(), count, type, rank, displacement, count, type, window);
    }
    int accumulate(MPI_Datatype type, MPI_Op op) const {
        return MPI_Accumulate(source.data(), 1, type, to, at, 1, type, op, window);
    }

    test_window window{GetParam(), words * sizeof(long)};
    int to = next_rank();
    MPI_Aint at = window.at(to);
    std::vector<long> source = std::vector<long>(2 * std::size_t{words}, 1);
    std::vector<long> result = std::vector<long>(2 * std::size_t{words}, -1);
};
INSTANTIATE_TEST_SUITE_P(On, BadInput, testing::Values(flavor::allocated, flavor::created, flavor::dynamic));

TEST_P(BadInput, Ranks) {
    const lock_all_epoch epoch{window};
    for (const int rank : {world_size(), -7, std::numeric_limits<int>::min()}) {
        EXPECT_CLASS(put(rank, at), MPI_ERR_RANK);
        EXPECT_CLASS(MPI_Win_flush(rank, window), MPI_ERR_RANK);
        EXPECT_CLASS(MPI_Win_flush_local(rank, window), MPI_ERR_RANK);
        EXPECT_CLASS(MPI_Win_unlock(rank, window), MPI_ERR_RANK);
    }
}

TEST_P(BadInput, Ranges) {
    const lock_all_epoch epoch{window};
    long fetched = 0;
    MPI_Get(&fetched, 1, MPI_LONG, to, at, 1, MPI_LONG, window);  // Later calls take the shortest path.
    MPI_Win_flush(to, window);
    const MPI_Aint end = window.at(to, words * sizeof(long));
    EXPECT_CLASS(put(to, end), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(put(to, end - 7), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(put(to, at, words + 1), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(put(to, std::numeric_limits<MPI_Aint>::max() - 3), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(put(to, at - 8), GetParam() == flavor::dynamic ? MPI_ERR_RMA_RANGE : MPI_ERR_DISP);
    EXPECT_CLASS(MPI_Get(result.data(), 2, MPI_LONG, to, end - 8, 2, MPI_LONG, window), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(MPI_Fetch_and_op(source.data(), result.data(), MPI_LONG, to, end, MPI_SUM, window),
                 MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(
        MPI_Compare_and_swap(source.data(), source.data(), result.data(), MPI_LONG, to, end - 4, window),
        MPI_ERR_RMA_RANGE);
    for (const MPI_Aint stride : {MPI_Aint{128}, MPI_Aint{-8}, MPI_Aint{1} << 62}) {
        MPI_Datatype reaching = MPI_DATATYPE_NULL;
        MPI_Type_create_hvector(2, 1, stride, MPI_LONG, &reaching);
        MPI_Type_commit(&reaching);
        EXPECT_CLASS(MPI_Put(source.data(), 2, MPI_LONG, to, at, 1, reaching, window), MPI_ERR_RMA_RANGE);
        MPI_Type_free(&reaching);
    }
    // This takes several commands, of which the first are in range.
    const std::array lengths{1, 2, 3};
    const std::array places{0, 3, words - 2};
    MPI_Datatype irregular = MPI_DATATYPE_NULL;
    MPI_Type_indexed(3, lengths.data(), places.data(), MPI_LONG, &irregular);
    MPI_Type_commit(&irregular);
    EXPECT_CLASS(MPI_Put(source.data(), 6, MPI_LONG, to, at, 1, irregular, window), MPI_ERR_RMA_RANGE);
    MPI_Type_free(&irregular);
}

TEST_P(BadInput, CountsAndBuffers) {
    const lock_all_epoch epoch{window};
    EXPECT_CLASS(put(to, at, -1), MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Put(source.data(), 2, MPI_LONG, to, at, 1, MPI_LONG, window), MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Get(result.data(), 1, MPI_LONG, to, at, 2, MPI_LONG, window), MPI_ERR_COUNT);
    const MPI_Count wraps = MPI_Count{1} << 61;
    EXPECT_CLASS(call_by_name("MPI_Put_c", source.data(), wraps + 1, MPI_Datatype{MPI_LONG}, to, at,
                              wraps + 1, MPI_Datatype{MPI_LONG}, MPI_Win{window}),
                 MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_Put(nullptr, 1, MPI_LONG, to, at, 1, MPI_LONG, window), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Fetch_and_op(source.data(), nullptr, MPI_LONG, to, at, MPI_SUM, window), MPI_ERR_BUFFER);
    EXPECT_CLASS(MPI_Rput(source.data(), 1, MPI_LONG, to, at, 1, MPI_LONG, window, nullptr), MPI_ERR_ARG);
}

TEST_P(BadInput, Types) {
    const lock_all_epoch epoch{window};
    EXPECT_CLASS(put(to, at, 1, MPI_DATATYPE_NULL), MPI_ERR_TYPE);
    const std::array lengths{1, 1};
    const std::array<MPI_Aint, 2> offsets{0, 8};
    const std::array<MPI_Datatype, 2> parts{MPI_LONG, MPI_DOUBLE};
    MPI_Datatype mixed = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(2, lengths.data(), offsets.data(), parts.data(), &mixed);
    EXPECT_CLASS(put(to, at, 1, mixed), MPI_ERR_TYPE);  // Not committed.
    MPI_Type_commit(&mixed);
    EXPECT_CLASS(accumulate(mixed, MPI_SUM), MPI_ERR_TYPE);
    EXPECT_CLASS(MPI_Fetch_and_op(source.data(), result.data(), mixed, to, at, MPI_REPLACE, window),
                 MPI_ERR_TYPE);
    MPI_Type_free(&mixed);
    EXPECT_CLASS(MPI_Accumulate(source.data(), 1, MPI_DOUBLE, to, at, 1, MPI_LONG, MPI_SUM, window),
                 MPI_ERR_TYPE);
    EXPECT_CLASS(
        MPI_Compare_and_swap(source.data(), source.data(), result.data(), MPI_DOUBLE, to, at, window),
        MPI_ERR_TYPE);
}

TEST_P(BadInput, Operations) {
    const lock_all_epoch epoch{window};
    MPI_Op own = MPI_OP_NULL;
    MPI_Op_create([](void* /*in*/, void* /*out*/, int* /*count*/, MPI_Datatype* /*type*/) {}, 1, &own);
    for (MPI_Op op : {own, MPI_OP_NULL, MPI_NO_OP, MPI_MAXLOC}) {
        EXPECT_CLASS(accumulate(MPI_LONG, op), MPI_ERR_OP);
    }
    MPI_Op_free(&own);
    EXPECT_CLASS(accumulate(MPI_DOUBLE, MPI_BAND), MPI_ERR_OP);
    EXPECT_CLASS(accumulate(MPI_C_DOUBLE_COMPLEX, MPI_MAX), MPI_ERR_OP);
    EXPECT_CLASS(accumulate(MPI_2INT, MPI_SUM), MPI_ERR_OP);
    EXPECT_CLASS(accumulate(MPI_LOGICAL, MPI_SUM), MPI_ERR_OP);
}

TEST_P(BadInput, CallsOutsideAnEpoch) {
    int flag = 0;
    EXPECT_CLASS(put(to, at), MPI_ERR_RMA_SYNC);
    EXPECT_CLASS(MPI_Win_flush(to, window), MPI_ERR_RMA_SYNC);
    EXPECT_CLASS(MPI_Win_unlock(to, window), MPI_ERR_RMA_SYNC);
    EXPECT_CLASS(MPI_Win_test(window, &flag), MPI_ERR_RMA_SYNC);
    for (const auto call :
         {MPI_Win_flush_all, MPI_Win_flush_local_all, MPI_Win_unlock_all, MPI_Win_complete, MPI_Win_wait}) {
        EXPECT_CLASS(call(window), MPI_ERR_RMA_SYNC);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    EXPECT_CLASS(put(to, at), MPI_ERR_RMA_SYNC);
}

TEST_P(BadInput, PassiveCallsInAFenceEpoch) {
    long fetched = 0;
    MPI_Win_fence(0, window);
    MPI_Get(&fetched, 1, MPI_LONG, to, at, 1, MPI_LONG, window);
    EXPECT_CLASS(MPI_Win_flush(to, window), MPI_ERR_RMA_SYNC);
    EXPECT_CLASS(MPI_Win_flush_local_all(window), MPI_ERR_RMA_SYNC);
    EXPECT_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, to, 0, window), MPI_ERR_RMA_SYNC);
    EXPECT_CLASS(MPI_Win_lock_all(0, window), MPI_ERR_RMA_SYNC);
    MPI_Win_fence(0, window);
}

TEST_P(BadInput, AFenceUnderALockThatAnotherRankWaitsForFailsAlone) {
    if (world_size() < 2) GTEST_SKIP() << "It takes two ranks.";
    for (const bool locks_all : {true, false, true}) {
        if (world_rank() == 0) {
            locks_all ? MPI_Win_lock_all(0, window) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        }
        barrier();
        if (world_rank() == 0) {
            EXPECT_CLASS(MPI_Win_fence(0, window), MPI_ERR_RMA_SYNC);
            locks_all ? MPI_Win_unlock_all(window) : MPI_Win_unlock(0, window);
        } else {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
            MPI_Win_unlock(0, window);
        }
        EXPECT_EQ(MPI_Win_fence(0, window), MPI_SUCCESS);
    }
}

TEST_P(BadInput, AFenceBeforeACompleteThatAnotherRankWaitsForFailsAlone) {
    if (world_size() < 2) GTEST_SKIP() << "It takes two ranks.";
    MPI_Group other = group_of({world_rank() == 0 ? 1 : 0});
    if (world_rank() == 0) {
        MPI_Win_start(other, 0, window);
        EXPECT_CLASS(MPI_Win_fence(0, window), MPI_ERR_RMA_SYNC);
        MPI_Win_complete(window);
    } else if (world_rank() == 1) {
        MPI_Win_post(other, 0, window);
        MPI_Win_wait(window);
    }
    EXPECT_EQ(MPI_Win_fence(0, window), MPI_SUCCESS);
    MPI_Group_free(&other);
}

TEST_P(BadInput, OverlappingEpochs) {
    EXPECT_CLASS(MPI_Win_lock(77, to, 0, window), MPI_ERR_LOCKTYPE);
    EXPECT_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, to, MPI_MODE_NOPUT, window), MPI_ERR_ASSERT);
    EXPECT_CLASS(MPI_Win_post(MPI_GROUP_NULL, 0, window), MPI_ERR_GROUP);
    MPI_Win_lock(MPI_LOCK_SHARED, to, 0, window);
    EXPECT_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, to, 0, window), MPI_ERR_RMA_SYNC);
    EXPECT_CLASS(MPI_Win_lock_all(0, window), MPI_ERR_RMA_SYNC);
    EXPECT_CLASS(MPI_Win_start(MPI_GROUP_EMPTY, 0, window), MPI_ERR_RMA_SYNC);
    if (to != world_rank()) {
        EXPECT_CLASS(put(world_rank(), window.at(world_rank())), MPI_ERR_RMA_SYNC);
    }
    MPI_Win_unlock(to, window);

    MPI_Win_post(MPI_GROUP_EMPTY, 0, window);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, window);
    EXPECT_CLASS(MPI_Win_post(MPI_GROUP_EMPTY, 0, window), MPI_ERR_RMA_SYNC);
    EXPECT_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, to, 0, window), MPI_ERR_RMA_SYNC);
    EXPECT_CLASS(put(to, at), MPI_ERR_RMA_SYNC);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
}

TEST_P(BadInput, OneRanksMistakeInFenceOrFreeFailsAll) {
    const bool culprit = world_rank() == world_size() - 1;
    EXPECT_CLASS(MPI_Win_fence(culprit ? MPI_MODE_NOCHECK : 0, window), MPI_ERR_ASSERT);
    if (culprit) MPI_Win_lock_all(0, window);
    EXPECT_CLASS(MPI_Win_fence(0, window), MPI_ERR_RMA_SYNC);
    MPI_Win copy = window;
    EXPECT_CLASS(MPI_Win_free(&copy), MPI_ERR_RMA_SYNC);
    EXPECT_EQ(copy, window);
    if (culprit) MPI_Win_unlock_all(window);
}

TEST_P(BadInput, TheMessageHasTheCallTheValuesAndTheMend) {
    MPI_Win_set_name(window, "grid {}\n%s");
    const std::string message = message_of(put(world_size() + 5, at));
    EXPECT_THAT(message,
                HasSubstr("MPI_Put by rank " + std::to_string(world_rank()) + R"( on window "grid {}\n%s")"));
    EXPECT_THAT(message, HasSubstr("no rank " + std::to_string(world_size() + 5)));
    EXPECT_THAT(message, HasSubstr("Use a rank from 0 to"));
}

TEST_P(BadInput, Attaching) {
    std::array<long, 4> spare{};
    if (GetParam() != flavor::dynamic) {
        EXPECT_CLASS(MPI_Win_attach(window, spare.data(), 8), MPI_ERR_RMA_FLAVOR);
        return;
    }
    MPI_Aint address = 0;
    MPI_Get_address(&spare[1], &address);
    EXPECT_CLASS(MPI_Win_attach(window, spare.data(), -1), MPI_ERR_SIZE);
    EXPECT_EQ(MPI_Win_attach(window, &spare[1], 16), MPI_SUCCESS);
    EXPECT_CLASS(MPI_Win_detach(window, &spare[2]), MPI_ERR_BASE);
    MPI_Sendrecv_replace(&address, 1, MPI_AINT, previous_rank(), 0, to, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_fence(0, window);
    EXPECT_EQ(put(to, address), MPI_SUCCESS);
    MPI_Win_fence(0, window);
    EXPECT_EQ(MPI_Win_detach(window, &spare[1]), MPI_SUCCESS);
    MPI_Win_fence(0, window);
    const int code = put(to, address);  // The range that the origin remembers is stale.
    const int at_fence = MPI_Win_fence(0, window);
    EXPECT_CLASS(is_remote(to) ? at_fence : code, MPI_ERR_RMA_RANGE);
    EXPECT_EQ(spare, (std::array<long, 4>{0, 1, 0, 0}));
}

class BadWindow : public testing::Test {
protected:
    void SetUp() override { MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN); }
    void TearDown() override { MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL); }

    int allocate(MPI_Aint size, int unit = 1, decltype(MPI_Win_allocate)* call = MPI_Win_allocate) {
        return call(culprit ? size : 8, culprit ? unit : 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    }

    bool culprit = world_rank() == world_size() - 1;
    void* base = nullptr;
    MPI_Win win = MPI_WIN_NULL;
};

TEST_F(BadWindow, OneRanksBadArgumentFailsAll) {
    for (const auto call : {MPI_Win_allocate, MPI_Win_allocate_shared}) {
        if (call == MPI_Win_allocate_shared && world_spans_hosts()) {
            EXPECT_CLASS(allocate(8, 1, call), MPI_ERR_RMA_SHARED);
            continue;
        }
        EXPECT_CLASS(allocate(-1, 1, call), MPI_ERR_SIZE);
        EXPECT_CLASS(allocate(8, 0, call), MPI_ERR_DISP);
        EXPECT_CLASS(allocate(MPI_Aint{1} << 50, 1, call), MPI_ERR_NO_MEM);
        EXPECT_CLASS(allocate(std::numeric_limits<MPI_Aint>::max(), 1, call), MPI_ERR_NO_MEM);
    }
    long cell = 0;
    EXPECT_CLASS(MPI_Win_create(culprit ? nullptr : &cell, 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win),
                 MPI_ERR_BASE);
    EXPECT_EQ(win, MPI_WIN_NULL);
    const test_window still_possible{flavor::allocated, 8};
}

TEST_F(BadWindow, DisplacementsCannotWrapAround) {
    ASSERT_EQ(MPI_Win_allocate(64, 1 << 30, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_SUCCESS);
    expect_served(win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    const long one = 1;
    MPI_Win_fence(0, win);
    EXPECT_CLASS(MPI_Put(&one, 1, MPI_LONG, 0, MPI_Aint{1} << 34, 1, MPI_LONG, win), MPI_ERR_RMA_RANGE);
    MPI_Win_fence(0, win);
    EXPECT_EQ(*static_cast<long*>(base), 0);
    MPI_Win stale = win;
    MPI_Win_free(&win);
    EXPECT_CLASS(MPI_Win_fence(0, stale), MPI_ERR_WIN);
}

TEST_F(BadWindow, ABadReceiveIsRefusedWithoutAMessage) {
    const test_window window{flavor::created, 8};
    EXPECT_CLASS(MPI_Recv(&base, -1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_COUNT);
}

TEST_F(BadWindow, MemoryIsFreedOnlyOnce) {
    MPI_Alloc_mem(100, MPI_INFO_NULL, &base);
    EXPECT_CLASS(MPI_Free_mem(static_cast<char*>(base) + 1), MPI_ERR_BASE);
    EXPECT_EQ(MPI_Free_mem(base), MPI_SUCCESS);
    EXPECT_CLASS(MPI_Free_mem(base), MPI_ERR_BASE);
}

}  // namespace
