// Built under the name of a GPU's runtime, or of UCX's module for one. Its query is that of MPICH 3.4.
#include <stdlib.h>

#ifdef QUERY_ASSERTS
int MPIX_Query_cuda_support(void) { abort(); }
#endif
