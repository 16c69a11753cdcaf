// Stands for an MPI that cannot be installed here, such as MVAPICH2 2.3 or Cray's. It has what MPICH's ABI
// promises, and none of MPICH's inner names. Debian's MPICH comes after it, and does the work.
int PMPI_Get_library_version(char* version, int* length) { return *version = '\0', *length = 0; }

int MPIR_Dup_fn(void) { return 0; }
