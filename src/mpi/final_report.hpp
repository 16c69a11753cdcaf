// The report of `farside run --stats`.
#pragma once

#include <string>

namespace farside::mpi {

// For one of a job's further reports. Empty if no file is wanted.
std::string another_statistics_file();

// These two do nothing unless statistics are kept. The first is collective.
void report_statistics_of_world();
// For a process that ends with no world, and so cannot tell which others will take part.
void report_own_statistics();

}  // namespace farside::mpi
