// It writes past the end of MPI_Alloc_mem memory, which a memory checker must see.
#include <mpi.h>

int main(int argc, char** argv) {
    volatile char* block = 0;
    MPI_Init(&argc, &argv);
    MPI_Alloc_mem(4096, MPI_INFO_NULL, (void*)&block);
    block[4096] = 1;
    MPI_Finalize();
    return 0;
}
