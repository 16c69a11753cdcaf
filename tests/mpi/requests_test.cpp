#include <array>
#include <functional>
#include <numeric>

#include "support.hpp"

namespace {

// Gets and a put of Farside's, mixed with the host's send and receive, a null request and an inactive one.
class MixedRequests : public testing::TestWithParam<flavor> {
protected:
    static constexpr int count = 7;
    static constexpr int active = 5;

    void SetUp() override {
        window.locally([&] { std::iota(window.memory<int>().begin(), window.memory<int>().end(), 100); });
        MPI_Win_lock_all(0, window);
        MPI_Rget(got.data(), 1, MPI_INT, next_rank(), window.at(next_rank()), 1, MPI_INT, window,
                 requests.data());
        MPI_Irecv(&received, 1, MPI_INT, previous_rank(), 9, MPI_COMM_WORLD, &requests[1]);
        requests[2] = MPI_REQUEST_NULL;
        MPI_Rget(&got[1], 2, MPI_INT, next_rank(), window.at(next_rank(), 4), 2, MPI_INT, window,
                 &requests[3]);
        MPI_Recv_init(&received, 1, MPI_INT, previous_rank(), 10, MPI_COMM_WORLD, &requests[4]);
        MPI_Isend(&sent, 1, MPI_INT, next_rank(), 9, MPI_COMM_WORLD, &requests[5]);
        MPI_Rput(&sent, 1, MPI_INT, next_rank(), window.at(next_rank(), 12), 1, MPI_INT, window,
                 &requests[6]);
    }

    void TearDown() override {
        EXPECT_EQ(got, (std::array{100, 101, 102}));
        EXPECT_EQ(received, 42);
        MPI_Request_free(&requests[4]);
        for (MPI_Request each : requests) EXPECT_EQ(each, MPI_REQUEST_NULL);
        MPI_Win_unlock_all(window);
    }

    // Each active request must be reported once, and then none.
    void drain(const std::function<int(int* indices)>& complete_some) {
        std::array<int, count> reports{};
        for (std::array<int, count> indices{};;) {
            const int done = complete_some(indices.data());
            if (done == MPI_UNDEFINED) break;
            for (std::size_t at = 0; at < static_cast<std::size_t>(done); ++at) {
                ++reports.at(static_cast<std::size_t>(indices[at]));
                EXPECT_TRUE(indices[at] != 1 || statuses[at].MPI_TAG == 9);
            }
        }
        EXPECT_EQ(reports, (std::array{1, 1, 0, 1, 0, 1, 1}));
    }

    test_window window{GetParam(), 4 * sizeof(int)};
    std::array<MPI_Request, count> requests{};
    std::array<MPI_Status, count> statuses{};
    std::array<int, 3> got{};
    int sent = 42;
    int received = 0;
};
INSTANTIATE_TEST_SUITE_P(On, MixedRequests, testing::Values(flavor::allocated, flavor::created));

TEST_P(MixedRequests, Wait) {
    for (MPI_Request& each : requests) MPI_Wait(&each, statuses.data());
    EXPECT_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
}

TEST_P(MixedRequests, Test) {
    for (MPI_Request& each : requests) {
        for (int done = 0; done == 0;) MPI_Test(&each, &done, MPI_STATUS_IGNORE);
    }
}

TEST_P(MixedRequests, Waitall) {
    MPI_Waitall(count, requests.data(), statuses.data());
    EXPECT_EQ(statuses[1].MPI_SOURCE, previous_rank());
}

TEST_P(MixedRequests, TestallChangesNothingUntilAllAreComplete) {
    const auto before = requests;
    for (int done = 0; MPI_Testall(count, requests.data(), &done, statuses.data()), done == 0;) {
        EXPECT_TRUE(requests[0] == before[0] && requests[3] == before[3] && requests[6] == before[6]);
    }
    EXPECT_EQ(statuses[1].MPI_TAG, 9);
}

TEST_P(MixedRequests, Waitany) {
    drain([&](int* index) {
        MPI_Waitany(count, requests.data(), index, statuses.data());
        return *index == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
    });
}

TEST_P(MixedRequests, Testany) {
    drain([&](int* index) {
        int done = 0;
        MPI_Testany(count, requests.data(), index, &done, statuses.data());
        return done != 0 && *index == MPI_UNDEFINED ? MPI_UNDEFINED : done;
    });
}

TEST_P(MixedRequests, Waitsome) {
    drain([&](int* indices) {
        int done = 0;
        MPI_Waitsome(count, requests.data(), &done, indices, statuses.data());
        EXPECT_NE(done, 0);
        return done;
    });
}

TEST_P(MixedRequests, Testsome) {
    drain([&](int* indices) {
        int done = 0;
        MPI_Testsome(count, requests.data(), &done, indices, statuses.data());
        return done;
    });
}

TEST_P(MixedRequests, GetStatusOnlyLooks) {
    const auto before = requests;
    for (int done = 0; done == 0;) MPI_Request_get_status(requests[3], &done, statuses.data());
    EXPECT_EQ(got[2], 102);
    std::array<int, count> indices{};
    int done = 0;
    while (done == 0) {
        call_by_name("MPI_Request_get_status_all", count, requests.data(), &done, statuses.data());
    }
    EXPECT_EQ(statuses[1].MPI_TAG, 9);
    call_by_name("MPI_Request_get_status_some", count, requests.data(), &done, indices.data(),
                 statuses.data());
    EXPECT_EQ(done, active);
    call_by_name("MPI_Request_get_status_any", 2, &requests[1], indices.data(), &done, statuses.data());
    EXPECT_TRUE(done == 1 && indices[0] == 0);
    EXPECT_EQ(call_by_name("MPIX_Request_is_complete", requests[0]), 1);
    EXPECT_EQ(call_by_name("MPI_Request_toint", requests[1]), MPI_Request_c2f(requests[1]));
    EXPECT_EQ(requests, before);
    MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
}

TEST_P(MixedRequests, HandlesSurviveFortranAndAFlush) {
    MPI_Win_flush_all(window);
    for (MPI_Request& each : requests) each = MPI_Request_f2c(MPI_Request_c2f(each));
    MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
}

TEST_P(MixedRequests, AFreedRequestsOperationStillCompletes) {
    MPI_Request_free(requests.data());
    MPI_Request_free(&requests[3]);
    MPI_Win_flush_local(next_rank(), window);
    MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
}

TEST(HostRequests, PersistentCollectivesCompleteWhileAWindowIsLive) {
    if (!host_has("MPI_Allreduce_init")) GTEST_SKIP() << "This host has none.";
    const test_window window{flavor::created, 8};
    const int one = 1;
    int sum = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    call_by_name("MPI_Allreduce_init", &one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                 &request);
    MPI_Start(&request);
    for (int repeat = 0; repeat < 2; ++repeat) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    EXPECT_EQ(sum, world_size());
    MPI_Request_free(&request);
}

TEST(HostRequests, LookingAtAnArraySkipsInactivePersistentOnes) {
    std::array<int, 2> data{};
    std::array<MPI_Request, 2> requests{};
    MPI_Recv_init(data.data(), 1, MPI_INT, 0, 0, MPI_COMM_SELF, requests.data());
    MPI_Irecv(&data[1], 1, MPI_INT, 0, 1, MPI_COMM_SELF, &requests[1]);
    // The flag and the index of one call, and the count of the other.
    const auto look = [&] {
        std::array<int, 3> found{};
        std::array<int, 2> indices{};
        call_by_name("MPI_Request_get_status_any", 2, requests.data(), &found[1], found.data(),
                     MPI_STATUS_IGNORE);
        call_by_name("MPI_Request_get_status_some", 2, requests.data(), &found[2], indices.data(),
                     MPI_STATUSES_IGNORE);
        return found;
    };
    EXPECT_EQ(look(), (std::array<int, 3>{0, MPI_UNDEFINED, 0}));
    MPI_Ssend(data.data(), 1, MPI_INT, 0, 1, MPI_COMM_SELF);
    EXPECT_EQ(look(), (std::array{1, 1, 1}));
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    EXPECT_EQ(look(), (std::array<int, 3>{1, MPI_UNDEFINED, MPI_UNDEFINED}));
    MPI_Request_free(requests.data());
}

TEST_P(EveryFlavor, ThousandsOfRequestsAtOnce) {
    constexpr int count = 5000;
    const test_window window{GetParam(), count * sizeof(int)};
    window.locally([&] { std::iota(window.memory<int>().begin(), window.memory<int>().end(), 0); });
    std::vector<MPI_Request> requests(count);
    std::vector<int> got(count);
    const lock_all_epoch epoch{window};
    for (std::size_t index = 0; index < count; ++index) {
        const int target = static_cast<int>(index) % world_size();
        MPI_Rget(&got[count - 1 - index], 1, MPI_INT, target, window.at(target, index * sizeof(int)), 1,
                 MPI_INT, window, &requests[index]);
    }
    MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
    for (std::size_t index = 0; index < count; ++index) ASSERT_EQ(got[count - 1 - index], index);
}

}  // namespace
