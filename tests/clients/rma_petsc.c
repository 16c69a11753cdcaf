/* Self-checking PETSc client: broadcast, reduce and fetch-and-add on a star forest.
   Run it with -sf_type window, and any -sf_window_sync and -sf_window_flavor. -rounds sets the length
   of the timed loop, and -no_fetch leaves out the fetch-and-add, which Open MPI 4.1 alone gets wrong. */
#include <petscsf.h>

enum { ROOTS = 256, LEAVES = 2 * ROOTS, CHECKED_ROUNDS = 3 };

static int me, np;
static PetscInt roots[ROOTS], leaves[LEAVES], fetched[LEAVES];

/* With locks on a dynamic window, PETSc leaves it to the caller to keep one rank from running ahead. */
static void meet(void) { MPI_Barrier(PETSC_COMM_WORLD); }

/* Each root has two leaves, which are on different ranks if there are several. */
static PetscSFNode root_of(int rank, int leaf) {
    return (PetscSFNode){.rank = (rank + leaf / ROOTS) % np, .index = leaf * 7 % ROOTS};
}

static PetscInt value(PetscInt rank, PetscInt index, int round) { return (rank * ROOTS + index) * 8 + round; }

static PetscErrorCode broadcast(PetscSF sf, int round, int* bad) {
    for (int i = 0; i < ROOTS; i++) roots[i] = value(me, i, round);
    meet();
    PetscCall(PetscSFBcastBegin(sf, MPIU_INT, roots, leaves, MPI_REPLACE));
    PetscCall(PetscSFBcastEnd(sf, MPIU_INT, roots, leaves, MPI_REPLACE));
    meet();
    for (int i = 0; i < LEAVES; i++)
        *bad += leaves[i] != value(root_of(me, i).rank, root_of(me, i).index, round);
    return 0;
}

/* Adds to each root the two copies of it that broadcast() made. */
static PetscErrorCode reduce(PetscSF sf, int round, int* bad) {
    PetscCall(PetscSFReduceBegin(sf, MPIU_INT, leaves, roots, MPI_SUM));
    PetscCall(PetscSFReduceEnd(sf, MPIU_INT, leaves, roots, MPI_SUM));
    meet();
    for (int i = 0; i < ROOTS; i++) *bad += roots[i] != 3 * value(me, i, round);
    return 0;
}

/* The two leaves of a root draw the tickets 1 and 2, in either order. Added back, they take it from 3 to 6.
 */
static PetscErrorCode fetch_and_add(PetscSF sf, int* bad) {
    for (int i = 0; i < ROOTS; i++) roots[i] = 1;
    for (int i = 0; i < LEAVES; i++) leaves[i] = 1;
    meet();
    PetscCall(PetscSFFetchAndOpBegin(sf, MPIU_INT, roots, leaves, fetched, MPI_SUM));
    PetscCall(PetscSFFetchAndOpEnd(sf, MPIU_INT, roots, leaves, fetched, MPI_SUM));
    meet();
    PetscCall(PetscSFReduceBegin(sf, MPIU_INT, fetched, roots, MPI_SUM));
    PetscCall(PetscSFReduceEnd(sf, MPIU_INT, fetched, roots, MPI_SUM));
    meet();
    for (int i = 0; i < LEAVES; i++) *bad += fetched[i] != 1 && fetched[i] != 2;
    for (int i = 0; i < ROOTS; i++) *bad += roots[i] != 6;
    return 0;
}

int main(int argc, char** argv) {
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    MPI_Comm_rank(PETSC_COMM_WORLD, &me);
    MPI_Comm_size(PETSC_COMM_WORLD, &np);
    PetscInt timed_rounds = 2000;
    PetscCall(PetscOptionsGetInt(NULL, NULL, "-rounds", &timed_rounds, NULL));
    PetscBool no_fetch;
    PetscCall(PetscOptionsHasName(NULL, NULL, "-no_fetch", &no_fetch));

    PetscSF sf;
    PetscSFNode graph[LEAVES];
    for (int i = 0; i < LEAVES; i++) graph[i] = root_of(me, i);
    PetscCall(PetscSFCreate(PETSC_COMM_WORLD, &sf));
    PetscCall(PetscSFSetFromOptions(sf));
    PetscCall(PetscSFSetGraph(sf, ROOTS, LEAVES, NULL, PETSC_COPY_VALUES, graph, PETSC_COPY_VALUES));
    PetscCall(PetscSFSetUp(sf));

    int bad[3] = {0, 0, 0};
    for (int round = 0; round < CHECKED_ROUNDS; round++) {
        PetscCall(broadcast(sf, round, &bad[0]));
        PetscCall(reduce(sf, round, &bad[1]));
        if (!no_fetch) PetscCall(fetch_and_add(sf, &bad[2]));
    }
    double start = MPI_Wtime();
    for (int round = 0; round < timed_rounds; round++) {
        PetscCall(broadcast(sf, round, &bad[0]));
        PetscCall(reduce(sf, round, &bad[1]));
    }
    double seconds = MPI_Wtime() - start;

    MPI_Allreduce(MPI_IN_PLACE, bad, 3, MPI_INT, MPI_SUM, PETSC_COMM_WORLD);
    int failed = bad[0] || bad[1] || bad[2];
    if (me == 0 && failed) {
        printf("petsc: FAILED (broadcast %d, reduce %d, fetch-and-add %d)\n", bad[0], bad[1], bad[2]);
    } else if (me == 0) {
        printf("petsc: OK\nseconds: %.6f\n", seconds);
    }
    PetscCall(PetscSFDestroy(&sf));
    PetscCall(PetscFinalize());
    return failed;
}
