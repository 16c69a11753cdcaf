// Post/start/complete/wait. What goes wrong here hangs or differs.
#include "words.hpp"

namespace {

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
