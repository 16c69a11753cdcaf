// Built as libcudart.so, it stands for a loaded GPU runtime and a host MPI that is aware of it.
int MPIX_Query_cuda_support(void) { return 1; }

int MPIX_GPU_query_support(int type, int* is_supported) {
    *is_supported = type == 0;
    return 0;
}
