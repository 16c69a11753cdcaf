// Every call that the preloaded library defines, with its number of arguments.
#pragma once

// clang-format off
#define FARSIDE_C_CALLS(X)                                                                                    \
    X(Win_create, 6) X(Win_create_c, 6) X(Win_allocate, 6) X(Win_allocate_c, 6)                               \
    X(Win_allocate_shared, 6) X(Win_allocate_shared_c, 6) X(Win_create_dynamic, 3)                            \
    X(Win_attach, 3) X(Win_detach, 2) X(Win_shared_query, 5) X(Win_shared_query_c, 5) X(Win_free, 1)          \
    X(Put, 8) X(Put_c, 8) X(Rput, 9) X(Rput_c, 9) X(Get, 8) X(Get_c, 8) X(Rget, 9) X(Rget_c, 9)               \
    X(Accumulate, 9) X(Accumulate_c, 9) X(Raccumulate, 10) X(Raccumulate_c, 10)                               \
    X(Get_accumulate, 12) X(Get_accumulate_c, 12) X(Rget_accumulate, 13) X(Rget_accumulate_c, 13)             \
    X(Fetch_and_op, 7) X(Compare_and_swap, 7)                                                                 \
    X(Win_fence, 2) X(Win_post, 3) X(Win_start, 3) X(Win_complete, 1) X(Win_wait, 1) X(Win_test, 2)           \
    X(Win_lock, 4) X(Win_unlock, 2) X(Win_lock_all, 2) X(Win_unlock_all, 1) X(Win_sync, 1)                    \
    X(Win_flush, 2) X(Win_flush_all, 1) X(Win_flush_local, 2) X(Win_flush_local_all, 1)                       \
    X(Win_create_keyval, 4) X(Win_free_keyval, 1) X(Win_set_attr, 3) X(Win_get_attr, 4) X(Win_delete_attr, 2) \
    X(Win_create_errhandler, 2) X(Win_set_errhandler, 2) X(Win_get_errhandler, 2) X(Win_call_errhandler, 2)   \
    X(Errhandler_free, 1) X(Error_string, 3)                                                                  \
    X(Win_get_group, 2) X(Win_set_info, 2) X(Win_get_info, 2) X(Win_set_name, 2) X(Win_get_name, 3)           \
    X(Win_c2f, 1) X(Win_f2c, 1) X(Win_toint, 1) X(Win_fromint, 1)                                             \
    X(Wait, 2) X(Waitany, 4) X(Waitall, 3) X(Waitsome, 5) X(Test, 3) X(Testany, 5) X(Testall, 4)              \
    X(Testsome, 5) X(Request_get_status, 3) X(Request_get_status_any, 5) X(Request_get_status_all, 4)         \
    X(Request_get_status_some, 5) X(Request_free, 1) X(Cancel, 1)                                             \
    X(Request_c2f, 1) X(Request_f2c, 1) X(Request_toint, 1) X(Request_fromint, 1)                             \
    X(Alloc_mem, 3) X(Free_mem, 1) X(Type_commit, 1) X(Type_free, 1)                                           \
    X(Group_free, 1) X(Finalize, 0) X(Barrier, 1) X(Recv, 7) X(Probe, 4) X(Iprobe, 5)                          \
    X(Session_init, 3) X(Session_finalize, 1) X(Comm_spawn, 8) X(Comm_spawn_multiple, 9)                       \
    X(T_pvar_handle_alloc, 5) X(T_cvar_handle_alloc, 4)

#define FARSIDE_EXTENSION_CALLS(X) X(Request_is_complete, 1) X(Win_create_errhandler_x, 4)

// The hosts' C++ bindings make handlers and keyvals through these. MPICH's began with MPIR before 3.3.
#define FARSIDE_PRIVATE_CALLS(X)                                                                              \
    X(MPII_Errhandler_set_cxx, 2) X(MPII_Keyval_set_proxy, 3)                                                 \
    X(MPIR_Errhandler_set_cxx, 2) X(MPIR_Keyval_set_proxy, 3)                                                 \
    X(ompi_cxx_errhandler_create_win, 1) X(ompi_cxx_attr_create_keyval_win, 6)

// Those of <farside/mpi_ext.h>.
#define FARSIDE_OWN_CALLS(X)                                                                                  \
    X(Put_notify, 9) X(Put_notify_c, 9) X(Rput_notify, 10) X(Rput_notify_c, 10)                               \
    X(Get_notify, 9) X(Get_notify_c, 9) X(Rget_notify, 10) X(Rget_notify_c, 10)                               \
    X(Accumulate_notify, 10) X(Accumulate_notify_c, 10) X(Raccumulate_notify, 11) X(Raccumulate_notify_c, 11) \
    X(Get_accumulate_notify, 13) X(Get_accumulate_notify_c, 13)                                               \
    X(Rget_accumulate_notify, 14) X(Rget_accumulate_notify_c, 14)                                             \
    X(Win_set_num_notify, 3) X(Win_get_num_notify, 3) X(Win_get_notify_value, 3)                              \
    X(Win_reset_notify_value, 3) X(Win_wait_notify, 4)

// The Fortran bindings of these go around the C names.
#define FARSIDE_FORTRAN_CALLS(X)                                                                              \
    X(win_create_keyval, 5) X(win_set_attr, 4) X(win_get_attr, 5) X(win_create_errhandler, 3)
// clang-format on
