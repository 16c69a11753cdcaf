// A target's refusal reaches the window that has earned it.
#include <array>
#include <deque>

#include "words.hpp"

namespace {

// The puts of all windows leave in one request, whose one verdict has room for two of them.
TEST(Refusals, EachDynamicWindowHearsOfItsOwn) {
    if (world_size() != 2 || !is_remote(next_rank())) {
        GTEST_SKIP() << "It takes two ranks on a network. Elsewhere the call itself is refused.";
    }
    constexpr std::size_t count = 4;
    for (const std::size_t detached : {2U, 3U}) {
        std::array<MPI_Win, count> windows{};
        std::array<long, count> cells{};
        std::array<MPI_Aint, count> places{};
        for (std::size_t index = 0; index < count; ++index) {
            MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &windows[index]);
            MPI_Win_set_errhandler(windows[index], MPI_ERRORS_RETURN);
            MPI_Win_attach(windows[index], &cells[index], sizeof(long));
            MPI_Get_address(&cells[index], &places[index]);
            MPI_Win_lock_all(0, windows[index]);
        }
        MPI_Bcast(places.data(), count, MPI_AINT, 1, MPI_COMM_WORLD);
        const auto add_in_each = [&] {
            for (std::size_t index = 0; index < count && world_rank() == 0; ++index) {
                EXPECT_EQ(MPI_Accumulate(&long_one, 1, MPI_LONG, 1, places[index], 1, MPI_LONG, MPI_SUM,
                                         windows[index]),
                          MPI_SUCCESS);
            }
        };
        add_in_each();
        for (MPI_Win each : windows) EXPECT_EQ(MPI_Win_flush(1, each), MPI_SUCCESS);
        barrier();
        for (std::size_t index = 0; index < detached; ++index) MPI_Win_detach(windows[index], &cells[index]);
        barrier();
        add_in_each();
        for (std::size_t index = 0; index < count && world_rank() == 0; ++index) {
            const int outcome = class_of(MPI_Win_flush(1, windows[index]));
            if (index < detached || detached == 2) {
                EXPECT_EQ(outcome, index < detached ? MPI_ERR_RMA_RANGE : MPI_SUCCESS) << index;
            }
        }
        for (MPI_Win& each : windows) {
            EXPECT_EQ(MPI_Win_unlock_all(each), MPI_SUCCESS);
            MPI_Win_free(&each);
        }
    }
}

}  // namespace
