#pragma once

#include <limits>
#include <span>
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

    bool is_comparable() const { return host.is_valid() && farside.is_valid(); }
    double speed_up() const { return host.best_ns / farside.best_ns; }
};

struct row {
    std::string flavor;
    std::string name;
    bool in_mean;
    times near{};  // While the two cores shared a cache.
    times far{};
    times apart{};  // With no memory that the host MPI lets them share.
    times mixed{};  // With more than two ranks.
};

// The rows of one flavour, and the state of the cores in which more of them were timed.
struct section {
    static constexpr double largest_counted_ratio = 20;

    std::span<const row> rows;
    const char* state_name;
    times row::*state;

    bool counts(const row& each) const { return each.in_mean && (each.*state).is_comparable(); }
    int counted() const;
    double geometric_mean() const;
};
std::vector<section> sections_of(const std::vector<row>& rows);

void print_table(const std::vector<row>& rows);
void print_csv(const std::vector<row>& rows);
void print_json(const std::vector<row>& rows, const std::string& host);

}  // namespace bench
