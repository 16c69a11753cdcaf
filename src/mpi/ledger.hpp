// This process's statistics.
#pragma once

#include "mpi/operation.hpp"
#include "mpi/statistics/records.hpp"

namespace farside::mpi {

bool keeps_statistics();

// Collective. The window's creation began at `start_ns`.
void open_account(served_window& made, collectives& together, std::int64_t start_ns);
void name_account(served_window& where, std::string_view name);
void count_declined_window();

// For calls that began at `start_ns` and have just succeeded.
void count_transfer(MPI_Win win, const operation& asked, std::int64_t start_ns);
void count_wait(statistics::window_record& account, statistics::wait cause, std::int64_t start_ns);

// A copy, so that other threads may go on counting.
statistics::job_record own_statistics();

}  // namespace farside::mpi
