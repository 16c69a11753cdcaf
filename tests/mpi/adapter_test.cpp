// Windows whose atomics are the adapter's.
#include <gmock/gmock.h>

#include "words.hpp"

namespace {

using testing::HasSubstr;

TEST_P(EveryFlavor, G2AnAdaptersAtomicsLoseNoUpdate) {
    if (GetParam() >= flavor::dynamic) GTEST_SKIP() << "A dynamic window cannot ask for it.";
    const test_window window{GetParam(), 3 * sizeof(long), info_with{"farside_atomics", " Adapter"}};
    EXPECT_EQ(info_of(window, "farside_atomics"), "adapter");
    const std::array<long, 2> ones{1, 1};
    MPI_Datatype gappy = MPI_DATATYPE_NULL;
    MPI_Type_vector(2, 1, 2, MPI_LONG, &gappy);
    MPI_Type_commit(&gappy);
    long added = 0;
    for (int round = 0; round < scaled(150); ++round, added += 3) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Accumulate(ones.data(), 2, MPI_LONG, 0, 0, 1, gappy, MPI_SUM, window);
        for (long seen = fetch(window, 0, 0, 1, MPI_SUM), expected = -1; seen != expected;
             MPI_Win_flush(0, window)) {
            expected = seen;
            const long next = expected + 1;
            MPI_Compare_and_swap(&next, &expected, &seen, MPI_LONG, 0, 0, window);
            MPI_Win_flush_local(0, window);
        }
        MPI_Win_unlock(0, window);
    }
    MPI_Type_free(&gappy);
    expect_total(window, added);
    EXPECT_EQ(3 * window.memory<long>()[2], window.memory<long>()[0]);
}

TEST(Adapter, WhatDoesNotFitIsRefused) {
    const test_window window{flavor::created, 2 * sizeof(long), info_with{"farside_atomics", "adapter"}};
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    const long one = 1;
    const auto accumulate = [&](MPI_Datatype type, MPI_Aint at, MPI_Op op) {
        return class_of(MPI_Accumulate(&one, 1, type, next_rank(), at, 1, type, op, window));
    };
    MPI_Win_fence(0, window);
    EXPECT_EQ(accumulate(MPI_INT, 0, MPI_SUM), MPI_ERR_OP);
    EXPECT_EQ(accumulate(MPI_DOUBLE, 0, MPI_SUM), MPI_ERR_OP);
    EXPECT_EQ(accumulate(MPI_LONG, 0, MPI_REPLACE), MPI_ERR_OP);
    EXPECT_EQ(accumulate(MPI_LONG, 4, MPI_SUM), MPI_ERR_OP);
    EXPECT_EQ(accumulate(MPI_LONG, 16, MPI_SUM), MPI_ERR_RMA_RANGE);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    EXPECT_THAT(window.memory<long>(), testing::Each(0));
    EXPECT_THAT(message_of(MPI_Win_set_info(window, info_with{"farside_atomics", "cpu"})),
                HasSubstr("when it is made"));
}

TEST(Adapter, AWindowThatCannotHaveItFailsOnAllRanks) {
    MPI_Comm lenient = MPI_COMM_NULL;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &lenient);
    MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
    alignas(long) std::array<char, 16> memory{};
    const auto create = [&](std::size_t skipped, const char* value) {
        return message_of(
            MPI_Win_create(&memory[skipped], 8, 1, info_with{"farside_atomics", value}, lenient, &win));
    };
    EXPECT_THAT(create(0, "nic"), HasSubstr("adapter or cpu"));
    EXPECT_THAT(create(4, "adapter"), HasSubstr("aligned"));
    if (world_size() > 1) {
        EXPECT_THAT(create(0, world_rank() == 0 ? "adapter" : "cpu"), HasSubstr("only some ranks"));
    }
    EXPECT_THAT(message_of(MPI_Win_create_dynamic(info_with{"farside_atomics", "adapter"}, lenient, &win)),
                HasSubstr("dynamic"));
    MPI_Comm_free(&lenient);
}

}  // namespace
