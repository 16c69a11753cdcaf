#pragma once

#include <limits>
#include <string>
#include <vector>

namespace bench {

struct timing {
    double best_ns = std::numeric_limits<double>::infinity();
    bool wrong = false;

    bool is_valid() const { return !wrong && best_ns < std::numeric_limits<double>::infinity(); }
};

struct times {
    timing host;
    timing farside;
};

struct row {
    std::string flavor;
    std::string name;
    bool in_mean;
    times near{};  // While the two cores shared a cache.
    times far{};
    times apart{};  // With no memory that the host MPI lets them share.
};

// Each flavour is shown for the state of the cores in which more of its cases were timed.
void print_table(const std::vector<row>& rows);
void print_csv(const std::vector<row>& rows);

}  // namespace bench
