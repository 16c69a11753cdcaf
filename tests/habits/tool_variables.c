// The host's performance variables that are bound to a window can be bound to one of Farside's, and read.
// ranks: 2
#include "../cases/expect.h"

int main(int argc, char** argv) {
    int level = 0;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &np);
    long* memory = NULL;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);

    MPI_T_pvar_session session = MPI_T_PVAR_SESSION_NULL;
    MPI_T_pvar_session_create(&session);
    int variables = 0;
    MPI_T_pvar_get_num(&variables);
    for (int index = 0; index < variables; ++index) {
        int binding = MPI_T_BIND_NO_OBJECT;
        MPI_T_pvar_get_info(index, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &binding, NULL, NULL,
                            NULL);
        if (binding != MPI_T_BIND_MPI_WIN) continue;
        MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
        int count = 0;
        unsigned long long value = 0;
        expect("the binding", MPI_T_pvar_handle_alloc(session, index, &win, &handle, &count), MPI_SUCCESS);
        if (count == 1) expect("the reading", MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
        MPI_T_pvar_handle_free(session, &handle);
        printf("variable %d has been read\n", index);
    }
    MPI_T_pvar_session_free(&session);
    MPI_Win_free(&win);
    MPI_T_finalize();
    return MPI_Finalize();
}
