// MPI_MAXLOC and MPI_MINLOC must accumulate correctly over arrays of the padded pair
// types MPI_DOUBLE_INT and MPI_SHORT_INT.
// ranks: 2
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>

#include "expect.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    enum { N = 6 };
    static struct Pairs {
        struct {
            double value;
            int owner;
        } wide[N];
        struct {
            short value;
            int owner;
        } narrow[N];
    } mem, mine;
    for (int i = 0; i < N; i++) {
        mem.wide[i].value = -1, mem.narrow[i].value = 999;
        mem.wide[i].owner = mem.narrow[i].owner = 77;
        mine.wide[i].value = mine.narrow[i].value = (short)(10 * i + (i + me) % 2);
        mine.wide[i].owner = mine.narrow[i].owner = me;
    }
    MPI_Win win;
    MPI_Win_create(&mem, sizeof mem, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    for (int r = 0; r < np; r++) {
        MPI_Accumulate(mine.wide, N, MPI_DOUBLE_INT, r, 0, N, MPI_DOUBLE_INT, MPI_MAXLOC, win);
        MPI_Accumulate(mine.narrow, N, MPI_SHORT_INT, r, offsetof(struct Pairs, narrow), N, MPI_SHORT_INT,
                       MPI_MINLOC, win);
    }
    MPI_Win_fence(0, win);
    for (int i = 0; i < N; i++) {
        expect("maximum", (long long)mem.wide[i].value, 10 * i + 1);
        expect("owner of maximum", mem.wide[i].owner, 1 - i % 2);
        expect("minimum", mem.narrow[i].value, 10 * i);
        expect("owner of minimum", mem.narrow[i].owner, i % 2);
    }
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}
