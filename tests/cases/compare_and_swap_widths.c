// MPI_Compare_and_swap must work for 1, 2, 4 and 8 byte integers in the last slot of a
// window: store only on a match, return the old value, leave other bytes alone.
// ranks: 2
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "expect.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    MPI_Datatype types[] = {MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T};
    for (int k = 0; k < 4; k++) {
        int width = 1 << k, at = 64 - width;
        unsigned char* mem;
        uint64_t start, other, fresh, old[2] = {0, 0};
        memset(&start, 0x11, 8), memset(&other, 0x22, 8), memset(&fresh, 0x33, 8);
        MPI_Win win;
        MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &mem, &win);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, me, 0, win);
        memset(mem, 0x11, 64);
        MPI_Win_unlock(me, win);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock(MPI_LOCK_SHARED, 1 - me, 0, win);
        MPI_Compare_and_swap(&other, &fresh, &old[0], types[k], 1 - me, at, win);  // no match
        MPI_Win_flush(1 - me, win);
        MPI_Compare_and_swap(&fresh, &start, &old[1], types[k], 1 - me, at, win);  // match
        MPI_Win_unlock(1 - me, win);
        for (int b = 0; b < 16; b++) {
            expect("result byte", ((unsigned char*)old)[b], b % 8 < width ? 0x11 : 0);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock(MPI_LOCK_SHARED, me, 0, win);
        for (int b = 0; b < 64; b++) expect("window byte", mem[b], b < at ? 0x11 : 0x33);
        MPI_Win_unlock(me, win);
        MPI_Win_free(&win);
    }
    MPI_Finalize();
    return 0;
}
