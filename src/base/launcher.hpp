// What MPI launchers tell a process. The preloaded library uses this too, so it needs nothing but libc.
#pragma once

#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace farside {

// Null unless a launcher has started this process.
inline const char* rank_from_launcher() {
    for (const char* variable : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "MV2_COMM_WORLD_RANK"}) {
        if (const char* rank = std::getenv(variable)) return rank;
    }
    // A batch script and an interactive shell have a task number too.
    const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
    return tasks != nullptr && std::strcmp(tasks, "1") != 0 ? std::getenv("SLURM_PROCID") : nullptr;
}

// Or alone. It says what all ranks would say.
inline bool is_first_rank() {
    const char* rank = rank_from_launcher();
    return rank == nullptr || std::strcmp(rank, "0") == 0;
}

}  // namespace farside
