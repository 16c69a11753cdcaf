#include "report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <span>
#include <utility>

namespace bench {
namespace {

std::string cell(const timing& time) {
    if (time.wrong) return "WRONG";
    return time.is_valid() ? fmt::format("{:.1f}", time.best_ns) : "-";
}

constexpr std::array states{std::pair{"near", &row::near}, std::pair{"far", &row::far},
                            std::pair{"apart", &row::apart}, std::pair{"mixed", &row::mixed}};

using row_span = std::span<const row>;

auto timed_cases(row_span rows, times row::*state) {
    return std::accumulate(rows.begin(), rows.end(), 0, [&](int sum, const row& each) {
        return sum + ((each.*state).host.is_valid() ? 1 : 0) + ((each.*state).farside.is_valid() ? 1 : 0);
    });
}

void print_section(const section& shown) {
    const bool is_native = shown.rows.front().flavor.starts_with("native");
    fmt::print("\n{:<56}{:>12}{:>12}{:>10}\n",
               fmt::format("{} {}, cores {}, ns per operation", shown.rows.front().flavor,
                           is_native ? "region" : "window", shown.state_name),
               "host", "Farside", "speed-up");
    for (const row& each : shown.rows) {
        const times& both = each.*shown.state;
        fmt::print("{:<56} {:>11} {:>11} {:>9}\n",
                   each.in_mean || is_native ? each.name : "(" + each.name + ")", cell(both.host),
                   cell(both.farside), both.is_comparable() ? fmt::format("{:.2f}x", both.speed_up()) : "-");
    }
    if (shown.counted() == 0) return;
    fmt::print("Geometric mean of {} cases, none counted above {}x: {:.2f}x\n", shown.counted(),
               section::largest_counted_ratio, shown.geometric_mean());
}

// `visit` gets each row for each state of the cores that was met.
template <class Visit>
void for_each_result(const std::vector<row>& rows, Visit visit) {
    for (const auto& [name, state] : states) {
        if (timed_cases(rows, state) == 0) continue;
        for (const row& each : rows) visit(name, each, each.*state);
    }
}

nlohmann::ordered_json json_of(const timing& time) {
    return {{"ns", time.is_valid() ? nlohmann::ordered_json(time.best_ns) : nullptr}, {"wrong", time.wrong}};
}

}  // namespace

int section::counted() const {
    return static_cast<int>(
        std::count_if(rows.begin(), rows.end(), [&](const row& each) { return counts(each); }));
}

double section::geometric_mean() const {
    double log_sum = 0;
    for (const row& each : rows) {
        if (counts(each)) log_sum += std::log(std::min((each.*state).speed_up(), largest_counted_ratio));
    }
    return std::exp(log_sum / counted());
}

std::vector<section> sections_of(const std::vector<row>& rows) {
    std::vector<section> all;
    for (auto first = rows.begin(); first != rows.end();) {
        const auto last =
            std::find_if(first, rows.end(), [&](const row& each) { return each.flavor != first->flavor; });
        const row_span of_flavor{&*first, static_cast<std::size_t>(last - first)};
        const auto& [name, state] =
            *std::max_element(states.begin(), states.end(), [&](const auto& one, const auto& other) {
                return timed_cases(of_flavor, one.second) < timed_cases(of_flavor, other.second);
            });
        all.push_back({of_flavor, name, state});
        first = last;
    }
    return all;
}

void print_table(const std::vector<row>& rows) {
    for (const section& each : sections_of(rows)) print_section(each);
}

void print_csv(const std::vector<row>& rows) {
    fmt::print("cores,flavor,case,in_mean,host_ns,farside_ns\n");
    for_each_result(rows, [](const char* cores, const row& each, const times& both) {
        fmt::print("{},{},\"{}\",{},{},{}\n", cores, each.flavor, each.name, each.in_mean, cell(both.host),
                   cell(both.farside));
    });
}

void print_json(const std::vector<row>& rows, const std::string& host) {
    nlohmann::ordered_json all{{"host", host}, {"results", nlohmann::ordered_json::array()}};
    for_each_result(rows, [&](const char* cores, const row& each, const times& both) {
        all["results"].push_back({{"cores", cores},
                                  {"flavor", each.flavor},
                                  {"case", each.name},
                                  {"in_mean", each.in_mean},
                                  {"host", json_of(both.host)},
                                  {"farside", json_of(both.farside)}});
    });
    fmt::print("{}\n", all.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace bench
