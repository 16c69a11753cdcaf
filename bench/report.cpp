#include "report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace bench {
namespace {

constexpr double largest_counted_ratio = 20;

std::string cell(const timing& time) {
    if (time.wrong) return "WRONG";
    return time.is_valid() ? fmt::format("{:.1f}", time.best_ns) : "-";
}

}  // namespace

void print_table(const std::vector<row>& rows) {
    for (auto each = rows.begin(); each != rows.end();) {
        const std::string flavor = each->flavor;
        fmt::print("\n{:<50}{:>12}{:>12}{:>10}\n", flavor + " window, ns per operation", "host", "Farside",
                   "speed-up");
        double log_sum = 0;
        int counted = 0;
        for (; each != rows.end() && each->flavor == flavor; ++each) {
            const bool comparable = each->host.is_valid() && each->farside.is_valid();
            const double ratio = each->host.best_ns / each->farside.best_ns;
            fmt::print("{:<50}{:>12}{:>12}{:>10}\n", each->in_mean ? each->name : "(" + each->name + ")",
                       cell(each->host), cell(each->farside),
                       comparable ? fmt::format("{:.2f}x", ratio) : "-");
            if (!comparable || !each->in_mean) continue;
            log_sum += std::log(std::min(ratio, largest_counted_ratio));
            ++counted;
        }
        if (counted == 0) continue;
        fmt::print("Geometric mean of {} cases, none counted above {}x: {:.2f}x\n", counted,
                   largest_counted_ratio, std::exp(log_sum / counted));
    }
}

void print_csv(const std::vector<row>& rows) {
    fmt::print("flavor,case,in_mean,host_ns,farside_ns\n");
    for (const row& each : rows) {
        fmt::print("{},\"{}\",{},{},{}\n", each.flavor, each.name, each.in_mean, cell(each.host),
                   cell(each.farside));
    }
}

}  // namespace bench
