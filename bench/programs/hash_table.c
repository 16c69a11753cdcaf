// hash_table [KEYS_PER_RANK]
// A self-checking distributed hash table. All ranks insert at once, and then look up each other's keys.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A rank's window is an array of cells: a header, the buckets, and a heap for keys whose bucket is taken.
// Key 0 marks a free cell, and link 0 the end of a chain. The header's value counts the heap's used cells.
enum field { KEY, VALUE, LINK, FIELDS };
enum { HEADER = 0 };

struct table {
    MPI_Win win;
    uint64_t ranks, buckets, cells;
};

static MPI_Aint place(uint64_t cell, enum field field) { return (MPI_Aint)(cell * FIELDS + field); }

// Each step is reversible, so that different numbers give different keys, and none gives 0.
static uint64_t key_of(uint64_t number) {
    uint64_t key = number + 1;
    for (int round = 0; round < 3; round++) {
        key *= 0x9e3779b97f4a7c15;
        key ^= key >> 32;
    }
    return key;
}

static uint64_t value_of(uint64_t key) { return ~key; }
static int owner_of(const struct table* table, uint64_t key) { return (int)(key % table->ranks); }
static uint64_t bucket_of(const struct table* table, uint64_t key) {
    return 1 + key / table->ranks % table->buckets;
}

static uint64_t fetch_and(MPI_Op op, uint64_t operand, int owner, MPI_Aint at, MPI_Win win) {
    uint64_t old;
    MPI_Fetch_and_op(&operand, &old, MPI_UINT64_T, owner, at, op, win);
    MPI_Win_flush(owner, win);
    return old;
}

static void insert(const struct table* table, uint64_t key, uint64_t value) {
    const int owner = owner_of(table, key);
    const uint64_t bucket = bucket_of(table, key), no_key = 0;
    MPI_Win win = table->win;
    uint64_t occupant;
    MPI_Compare_and_swap(&key, &no_key, &occupant, MPI_UINT64_T, owner, place(bucket, KEY), win);
    MPI_Win_flush(owner, win);
    if (occupant == no_key) {
        MPI_Put(&value, 1, MPI_UINT64_T, owner, place(bucket, VALUE), 1, MPI_UINT64_T, win);
        MPI_Win_flush(owner, win);
        return;
    }
    const uint64_t cell = 1 + table->buckets + fetch_and(MPI_SUM, 1, owner, place(HEADER, VALUE), win);
    if (cell >= table->cells) {
        fprintf(stderr, "hash_table: the heap of rank %d is full.\n", owner);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    const uint64_t entry[FIELDS] = {key, value,
                                    fetch_and(MPI_REPLACE, cell, owner, place(bucket, LINK), win)};
    MPI_Put(entry, FIELDS, MPI_UINT64_T, owner, place(cell, KEY), FIELDS, MPI_UINT64_T, win);
    MPI_Win_flush(owner, win);
}

// Returns how often the key is there. Nobody may be inserting.
static int look_up(const struct table* table, uint64_t key, uint64_t* value) {
    const int owner = owner_of(table, key);
    uint64_t entry[FIELDS];
    int matches = 0;
    for (uint64_t cell = bucket_of(table, key); cell != 0; cell = entry[LINK]) {
        MPI_Get(entry, FIELDS, MPI_UINT64_T, owner, place(cell, KEY), FIELDS, MPI_UINT64_T, table->win);
        MPI_Win_flush_local(owner, table->win);
        if (entry[KEY] != key) continue;
        *value = entry[VALUE];
        matches++;
    }
    return matches;
}

static void publish(MPI_Win win) {
    MPI_Win_sync(win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(win);
}

int main(int argc, char** argv) {
    const long keys = argc > 1 ? strtol(argv[1], NULL, 10) : 200000;
    if (keys <= 0) {
        fprintf(stderr, "usage: hash_table [KEYS_PER_RANK]\n");
        return 2;
    }
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    // About 37% of the keys overflow. A multiple of 64 bytes, since MPICH 4.0 misplaces other windows.
    struct table table = {.ranks = ranks, .buckets = keys, .cells = (2 * keys / 8 + 8) * 8};
    const size_t bytes = table.cells * FIELDS * sizeof(uint64_t);
    uint64_t* mine;
    MPI_Win_allocate((MPI_Aint)bytes, sizeof *mine, MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &table.win);
    MPI_Win_lock_all(0, table.win);
    memset(mine, 0, bytes);
    publish(table.win);

    for (long i = 0; i < keys; i++) {
        const uint64_t key = key_of(rank * keys + i);
        insert(&table, key, value_of(key));
    }
    publish(table.win);

    enum { WRONG, STORED, COUNTS };
    long counts[COUNTS] = {0};
    for (long i = 0; i < keys; i++) {
        const uint64_t key = key_of((rank + 1) % ranks * keys + i),
                       absent = key_of((ranks + rank) * keys + i);
        uint64_t value = 0;
        counts[WRONG] += look_up(&table, key, &value) != 1 || value != value_of(key);
        counts[WRONG] += look_up(&table, absent, &value) != 0;
    }
    for (uint64_t cell = 0; cell < table.cells; cell++) counts[STORED] += mine[place(cell, KEY)] != 0;
    MPI_Allreduce(MPI_IN_PLACE, counts, COUNTS, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    MPI_Win_unlock_all(table.win);
    MPI_Win_free(&table.win);

    const int is_right = counts[WRONG] == 0 && counts[STORED] == ranks * keys;
    if (rank == 0) {
        printf("hash_table: %s (%ld keys stored, %ld wrong look-ups)\n", is_right ? "OK" : "FAILED",
               counts[STORED], counts[WRONG]);
    }
    MPI_Finalize();
    return !is_right;
}
