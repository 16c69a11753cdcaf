#include "report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

namespace bench {
namespace {

constexpr double largest_counted_ratio = 20;

std::string cell(const timing& time) {
    if (time.wrong) return "WRONG";
    return time.is_valid() ? fmt::format("{:.1f}", time.best_ns) : "-";
}

constexpr std::array states{std::pair{"near", &row::near}, std::pair{"far", &row::far},
                            std::pair{"apart", &row::apart}};

using row_span = std::span<const row>;

auto timed_cases(row_span rows, times row::*state) {
    return std::accumulate(rows.begin(), rows.end(), 0, [&](int sum, const row& each) {
        return sum + ((each.*state).host.is_valid() ? 1 : 0) + ((each.*state).farside.is_valid() ? 1 : 0);
    });
}

void print_flavor(row_span rows) {
    const auto& [state_name, state] =
        *std::max_element(states.begin(), states.end(), [&](const auto& one, const auto& other) {
            return timed_cases(rows, one.second) < timed_cases(rows, other.second);
        });
    const bool is_native = rows.front().flavor.starts_with("native");
    fmt::print("\n{:<56}{:>12}{:>12}{:>10}\n",
               fmt::format("{} {}, cores {}, ns per operation", rows.front().flavor,
                           is_native ? "region" : "window", state_name),
               "host", "Farside", "speed-up");
    double log_sum = 0;
    int counted = 0;
    for (const row& each : rows) {
        const auto& [host, farside] = each.*state;
        const bool comparable = host.is_valid() && farside.is_valid();
        const double ratio = host.best_ns / farside.best_ns;
        fmt::print("{:<56}{:>12}{:>12}{:>10}\n",
                   each.in_mean || is_native ? each.name : "(" + each.name + ")", cell(host), cell(farside),
                   comparable ? fmt::format("{:.2f}x", ratio) : "-");
        if (!comparable || !each.in_mean) continue;
        log_sum += std::log(std::min(ratio, largest_counted_ratio));
        ++counted;
    }
    if (counted == 0) return;
    fmt::print("Geometric mean of {} cases, none counted above {}x: {:.2f}x\n", counted,
               largest_counted_ratio, std::exp(log_sum / counted));
}

}  // namespace

void print_table(const std::vector<row>& rows) {
    for (auto first = rows.begin(); first != rows.end();) {
        const auto last =
            std::find_if(first, rows.end(), [&](const row& each) { return each.flavor != first->flavor; });
        print_flavor({&*first, static_cast<std::size_t>(last - first)});
        first = last;
    }
}

void print_csv(const std::vector<row>& rows) {
    fmt::print("cores,flavor,case,in_mean,host_ns,farside_ns\n");
    for (const auto& [name, state] : states) {
        if (timed_cases(rows, state) == 0) continue;
        for (const row& each : rows) {
            fmt::print("{},{},\"{}\",{},{},{}\n", name, each.flavor, each.name, each.in_mean,
                       cell((each.*state).host), cell((each.*state).farside));
        }
    }
}

}  // namespace bench
