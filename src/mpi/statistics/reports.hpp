#pragma once

#include <string>
#include <vector>

#include "mpi/statistics/records.hpp"

namespace farside::mpi::statistics {

// What would make the window faster, in sentences.
std::vector<std::string> advice_for(const window_record& window, const job_totals& job);

// The few windows that took longest, and the sum of the rest.
std::string as_text(const job_record& job);
std::string as_json(const job_record& job);

}  // namespace farside::mpi::statistics
