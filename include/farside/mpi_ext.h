/* Notified access for MPI programs, shaped like the MPI Forum's draft. Link farside::mpi, and start the
 * program with `farside run`. Errors go to the window's error handler. */
#ifndef FARSIDE_MPI_EXT_H
#define FARSIDE_MPI_EXT_H

#include <mpi.h>

/* The most counters that one rank of a window can have. */
#define FARSIDE_MAX_NUM_NOTIFY 1048576
/* The class of a wrong index or number of counters. */
#define FARSIDE_ERR_RMA_NOTIFICATION MPI_ERR_ARG

#ifdef __cplusplus
extern "C" {
#endif

/* Collective. It completes all operations on the window, and gives this rank that many counters, all zero.
 * The number may differ between ranks. A new window has none. */
int Farside_Win_set_num_notify(MPI_Win win, MPI_Info info, int num_notifications);
int Farside_Win_get_num_notify(MPI_Win win, int target_rank, int* num_notifications);

/* These read one of the caller's own counters, inside or outside an epoch. The data of the operations that it
 * has counted can then be read with plain loads. The second also sets it to zero, atomically. The third waits
 * until it is at least `threshold`, and takes a null `value`. */
int Farside_Win_get_notify_value(MPI_Win win, int notification_idx, MPI_Count* value);
int Farside_Win_reset_notify_value(MPI_Win win, int notification_idx, MPI_Count* value);
int Farside_Win_wait_notify(MPI_Win win, int notification_idx, MPI_Count threshold, MPI_Count* value);

/* Each is the MPI call of its name, after which one is added to a counter of the target. That happens once
 * the target's memory has been written or read, by this and by the thread's earlier operations on that window
 * and rank. It needs no flush. */
int Farside_Put_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                       int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
                       int notification_idx, MPI_Win win);
int Farside_Get_notify(void* origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
                       MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
                       int notification_idx, MPI_Win win);
int Farside_Accumulate_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                              int target_rank, MPI_Aint target_disp, int target_count,
                              MPI_Datatype target_datatype, MPI_Op op, int notification_idx, MPI_Win win);
int Farside_Get_accumulate_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                                  void* result_addr, int result_count, MPI_Datatype result_datatype,
                                  int target_rank, MPI_Aint target_disp, int target_count,
                                  MPI_Datatype target_datatype, MPI_Op op, int notification_idx, MPI_Win win);

int Farside_Rput_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                        int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
                        int notification_idx, MPI_Win win, MPI_Request* request);
int Farside_Rget_notify(void* origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
                        MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
                        int notification_idx, MPI_Win win, MPI_Request* request);
int Farside_Raccumulate_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                               int target_rank, MPI_Aint target_disp, int target_count,
                               MPI_Datatype target_datatype, MPI_Op op, int notification_idx, MPI_Win win,
                               MPI_Request* request);
int Farside_Rget_accumulate_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                                   void* result_addr, int result_count, MPI_Datatype result_datatype,
                                   int target_rank, MPI_Aint target_disp, int target_count,
                                   MPI_Datatype target_datatype, MPI_Op op, int notification_idx, MPI_Win win,
                                   MPI_Request* request);

/* The same with large counts. */
int Farside_Put_notify_c(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                         int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                         MPI_Datatype target_datatype, int notification_idx, MPI_Win win);
int Farside_Get_notify_c(void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                         int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                         MPI_Datatype target_datatype, int notification_idx, MPI_Win win);
int Farside_Accumulate_notify_c(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                                int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                                MPI_Datatype target_datatype, MPI_Op op, int notification_idx, MPI_Win win);
int Farside_Get_accumulate_notify_c(const void* origin_addr, MPI_Count origin_count,
                                    MPI_Datatype origin_datatype, void* result_addr, MPI_Count result_count,
                                    MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp,
                                    MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op,
                                    int notification_idx, MPI_Win win);

int Farside_Rput_notify_c(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                          int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                          MPI_Datatype target_datatype, int notification_idx, MPI_Win win,
                          MPI_Request* request);
int Farside_Rget_notify_c(void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                          int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                          MPI_Datatype target_datatype, int notification_idx, MPI_Win win,
                          MPI_Request* request);
int Farside_Raccumulate_notify_c(const void* origin_addr, MPI_Count origin_count,
                                 MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
                                 MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op,
                                 int notification_idx, MPI_Win win, MPI_Request* request);
int Farside_Rget_accumulate_notify_c(const void* origin_addr, MPI_Count origin_count,
                                     MPI_Datatype origin_datatype, void* result_addr, MPI_Count result_count,
                                     MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp,
                                     MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op,
                                     int notification_idx, MPI_Win win, MPI_Request* request);

#ifdef __cplusplus
}
#endif

#endif
