// A group from an MPI communicator. Only this header needs MPI, and it works with any.
#pragma once

#include <mpi.h>

#include <farside/farside.hpp>

namespace farside {

// Collective. The group's ranks are the communicator's, which may be freed afterwards. Its waits keep MPI's
// messages moving, in the threads that may always call MPI.
inline group group_of(MPI_Comm comm) {
    int is_inter = 0;
    if (comm == MPI_COMM_NULL || MPI_Comm_test_inter(comm, &is_inter) != MPI_SUCCESS || is_inter != 0) {
        throw error{errc::argument,
                    "the communicator is null or an intercommunicator. Pass an intracommunicator."};
    }
    int own = 0;
    int size = 0;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &size);
    const auto all_gather = [comm](const_bytes mine, mutable_bytes all) {
        const auto count = static_cast<int>(mine.size());
        if (MPI_Allgather(mine.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, comm) != MPI_SUCCESS) {
            throw error{errc::system, "MPI_Allgather has failed. See MPI's own message."};
        }
    };

    int is_initialized = 0;
    int level = MPI_THREAD_SERIALIZED;
    MPI_Initialized(&is_initialized);
    if (is_initialized != 0) MPI_Query_thread(&level);
    const auto drive_mpi = [level] {
        int is_over = 0;
        int may_call = level == MPI_THREAD_MULTIPLE ? 1 : 0;
        MPI_Finalized(&is_over);
        if (is_over == 0 && level <= MPI_THREAD_FUNNELED) MPI_Is_thread_main(&may_call);
        if (is_over != 0 || may_call == 0) return;
        // A probe makes progress only if it finds nothing, so the tag keeps changing.
        thread_local int tag = 0;
        int found = 0;
        MPI_Iprobe(MPI_ANY_SOURCE, tag = (tag + 1) % 32768, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    };
    return group{bootstrap{rank{own}, size, all_gather, drive_mpi}};
}

}  // namespace farside
