// A datatype takes neither stack for its depth, nor memory for each copy of a repeated part.
// ranks: 2
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "../cases/expect.h"

enum { records = 4000000, depth = 20000 };

static long peak_kib(void) {
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    return used.ru_maxrss;
}

static void put(const char* source, int bytes, MPI_Datatype type, MPI_Win win) {
    MPI_Type_commit(&type);
    const long before = peak_kib();  // Intel MPI itself has unrolled the type by now.
    MPI_Win_fence(0, win);
    if (me == 0) MPI_Put(source, bytes, MPI_BYTE, 1, 0, 1, type, win);
    MPI_Win_fence(0, win);
    expect("the put has taken 40 MB besides the window", peak_kib() - before > 5 * records / 1024 + 40000, 0);
    MPI_Type_free(&type);
}

static MPI_Datatype deep_type(void) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_dup(MPI_BYTE, &type);
    for (int level = 1; level < depth; ++level) {
        MPI_Datatype inner = type;
        MPI_Type_create_resized(inner, 0, 1, &type);
        MPI_Type_free(&inner);
    }
    return type;
}

// A byte, and then records of five bytes of which three are used.
static MPI_Datatype header_and_records(void) {
    MPI_Datatype fields = MPI_DATATYPE_NULL;
    MPI_Datatype record = MPI_DATATYPE_NULL;
    MPI_Datatype whole = MPI_DATATYPE_NULL;
    MPI_Type_indexed(2, (int[]){1, 2}, (int[]){0, 2}, MPI_BYTE, &fields);
    MPI_Type_create_resized(fields, 0, 5, &record);
    MPI_Type_create_struct(2, (int[]){1, records}, (MPI_Aint[]){0, 5}, (MPI_Datatype[]){MPI_BYTE, record},
                           &whole);
    MPI_Type_free(&fields);
    MPI_Type_free(&record);
    return whole;
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    const long size = 5L * records + 5;
    char* source = memset(malloc(size), 7, size);
    char* memory = NULL;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_allocate(me * size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    if (me == 1) memset(memory, 0, size);

    put(source, 3 * records + 1, header_and_records(), win);
    for (long at = 5; at < size && me == 1; ++at)
        expect("a byte", memory[at], at % 5 == 1 || at % 5 == 4 ? 0 : 7);

    put("*", 1, deep_type(), win);
    if (me == 1) expect("the first byte", memory[0], '*');
    MPI_Win_free(&win);
    free(source);
    return MPI_Finalize();
}
