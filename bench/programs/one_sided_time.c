// A PMPI profiler that prints the seconds spent in one-sided calls, and from MPI_Init to MPI_Finalize, as
// means over the ranks. The former are net of its own cost, and the latter are not.
// It is for programs that call MPI's C names from one thread, and it does not time waits for requests.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

// Synchronization and lifetime include waiting for a late rank, which says nothing of speed.
enum kind { TRANSFERS, SYNCHRONIZATION, LIFETIME, KINDS };

struct account {
    uint64_t ticks, calls;
};

static struct account accounts[KINDS];
static double empty_ticks, start_seconds;
static uint64_t start_ticks;
static int has_freed_host_window;

static inline uint64_t now(void) {
#ifdef __aarch64__
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return __builtin_ia32_rdtsc();
#endif
}

static inline int charge(struct account* account, uint64_t since, int result) {
    account->ticks += now() - since;
    account->calls++;
    return result;
}

// The least of several means, since an interrupt may spoil any one.
static double ticks_of_empty_measurement(void) {
    enum { BATCHES = 20, CALLS = 1000 };
    uint64_t least = UINT64_MAX;
    for (int batch = 0; batch < BATCHES; batch++) {
        struct account empty = {0};
        while (empty.calls < CALLS) charge(&empty, now(), MPI_SUCCESS);
        if (empty.ticks < least) least = empty.ticks;
    }
    return (double)least / CALLS;
}

static int start(int result) {
    if (result != MPI_SUCCESS) return result;
    empty_ticks = ticks_of_empty_measurement();
    PMPI_Barrier(MPI_COMM_WORLD);
    start_seconds = PMPI_Wtime();
    start_ticks = now();
    return result;
}

int MPI_Init(int* argc, char*** argv) { return start(PMPI_Init(argc, argv)); }

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
    return start(PMPI_Init_thread(argc, argv, required, provided));
}

int MPI_Finalize(void) {
    enum { TOTAL = KINDS, RUN, CALLS, HOST_WINDOWS, FIGURES };
    double sums[FIGURES] = {[RUN] = PMPI_Wtime() - start_seconds, [HOST_WINDOWS] = has_freed_host_window};
    const double tick_seconds = sums[RUN] / (double)(now() - start_ticks);
    for (int kind = 0; kind < KINDS; kind++) {
        const double calls = (double)accounts[kind].calls;
        const double ticks = (double)accounts[kind].ticks - calls * empty_ticks;
        sums[kind] = ticks > 0 ? ticks * tick_seconds : 0;
        sums[TOTAL] += sums[kind];
        sums[CALLS] += calls;
    }
    int rank, ranks;
    double all[FIGURES];
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    PMPI_Allreduce(sums, all, FIGURES, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) {
        printf(
            "one_sided_time: total %.6f transfers %.6f synchronization %.6f lifetime %.6f run %.6f "
            "calls %.0f windows %s\n",
            all[TOTAL] / ranks, all[TRANSFERS] / ranks, all[SYNCHRONIZATION] / ranks, all[LIFETIME] / ranks,
            all[RUN] / ranks, all[CALLS] / ranks, all[HOST_WINDOWS] > 0 ? "host" : "farside");
        fflush(stdout);  // Some hosts abort in MPI_Finalize.
    }
    return PMPI_Finalize();
}

// Also notes who served the window, so that the host's times cannot pass for Farside's.
int MPI_Win_free(MPI_Win* win) {
    MPI_Info info;
    int length, is_served;
    PMPI_Win_get_info(*win, &info);
    PMPI_Info_get_valuelen(info, "farside_transports", &length, &is_served);
    PMPI_Info_free(&info);
    has_freed_host_window |= !is_served;
    const uint64_t since = now();
    return charge(&accounts[LIFETIME], since, PMPI_Win_free(win));
}

#define TIMED(kind, name, parameters, arguments)                      \
    int MPI_##name parameters {                                       \
        const uint64_t since = now();                                 \
        return charge(&accounts[kind], since, PMPI_##name arguments); \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names.
// clang-format off
#define ORIGIN void* origin, int count, MPI_Datatype type
#define RESULT void* result, int result_count, MPI_Datatype result_type
#define TARGET int rank, MPI_Aint at, int target_count, MPI_Datatype target_type
#define ORIGIN_ARGS origin, count, type
#define RESULT_ARGS result, result_count, result_type
#define TARGET_ARGS rank, at, target_count, target_type

TIMED(TRANSFERS, Put, (const ORIGIN, TARGET, MPI_Win win), (ORIGIN_ARGS, TARGET_ARGS, win))
TIMED(TRANSFERS, Get, (ORIGIN, TARGET, MPI_Win win), (ORIGIN_ARGS, TARGET_ARGS, win))
TIMED(TRANSFERS, Accumulate, (const ORIGIN, TARGET, MPI_Op op, MPI_Win win), (ORIGIN_ARGS, TARGET_ARGS, op, win))
TIMED(TRANSFERS, Get_accumulate, (const ORIGIN, RESULT, TARGET, MPI_Op op, MPI_Win win),
      (ORIGIN_ARGS, RESULT_ARGS, TARGET_ARGS, op, win))
TIMED(TRANSFERS, Fetch_and_op,
      (const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint at, MPI_Op op, MPI_Win win),
      (origin, result, type, rank, at, op, win))
TIMED(TRANSFERS, Compare_and_swap,
      (const void* origin, const void* expected, void* result, MPI_Datatype type, int rank, MPI_Aint at, MPI_Win win),
      (origin, expected, result, type, rank, at, win))
TIMED(TRANSFERS, Win_flush, (int rank, MPI_Win win), (rank, win))
TIMED(TRANSFERS, Win_flush_local, (int rank, MPI_Win win), (rank, win))
TIMED(TRANSFERS, Win_flush_all, (MPI_Win win), (win))
TIMED(TRANSFERS, Win_flush_local_all, (MPI_Win win), (win))

TIMED(SYNCHRONIZATION, Win_fence, (int mode, MPI_Win win), (mode, win))
TIMED(SYNCHRONIZATION, Win_lock, (int type, int rank, int mode, MPI_Win win), (type, rank, mode, win))
TIMED(SYNCHRONIZATION, Win_unlock, (int rank, MPI_Win win), (rank, win))
TIMED(SYNCHRONIZATION, Win_lock_all, (int mode, MPI_Win win), (mode, win))
TIMED(SYNCHRONIZATION, Win_unlock_all, (MPI_Win win), (win))
TIMED(SYNCHRONIZATION, Win_post, (MPI_Group group, int mode, MPI_Win win), (group, mode, win))
TIMED(SYNCHRONIZATION, Win_start, (MPI_Group group, int mode, MPI_Win win), (group, mode, win))
TIMED(SYNCHRONIZATION, Win_complete, (MPI_Win win), (win))
TIMED(SYNCHRONIZATION, Win_wait, (MPI_Win win), (win))
TIMED(SYNCHRONIZATION, Win_test, (MPI_Win win, int* done), (win, done))
TIMED(SYNCHRONIZATION, Win_sync, (MPI_Win win), (win))

TIMED(LIFETIME, Win_create, (void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, MPI_Win* win),
      (base, size, unit, info, comm, win))
TIMED(LIFETIME, Win_allocate, (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void* base, MPI_Win* win),
      (size, unit, info, comm, base, win))
TIMED(LIFETIME, Win_allocate_shared,
      (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void* base, MPI_Win* win),
      (size, unit, info, comm, base, win))
TIMED(LIFETIME, Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win* win), (info, comm, win))
TIMED(LIFETIME, Win_attach, (MPI_Win win, void* base, MPI_Aint size), (win, base, size))
TIMED(LIFETIME, Win_detach, (MPI_Win win, const void* base), (win, base))
// clang-format on
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
