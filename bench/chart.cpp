#include "chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace bench {
namespace {

constexpr int label_width = 300;
constexpr int panel_width = 200;
constexpr int top = 72;
constexpr int row_height = 17;
constexpr double width_of_doubling = 26;
constexpr double least_drawn = 0.5;

std::string label(double x, int y, std::string_view words, const char* style = "") {
    std::string escaped;
    for (const char letter : words) {
        escaped += letter == '<' ? "&lt;" : letter == '&' ? "&amp;" : std::string{letter};
    }
    return fmt::format(R"(<text x="{:.0f}" y="{}" {}>{}</text>)"
                       "\n",
                       x, y, style, escaped);
}

// From the line of equal speed, on a logarithmic scale.
std::string bar(double origin, int y, double speed_up, const char* colour) {
    const double length =
        width_of_doubling * std::log2(std::clamp(speed_up, least_drawn, section::largest_counted_ratio));
    return fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="12" fill="{}"/>)"
                       "\n",
                       origin + std::min(length, 0.0), y - 10, std::abs(length),
                       speed_up < 1 ? "#c2410c" : colour) +
           label(origin + std::max(length, 0.0) + 4, y,
                 fmt::format("{:.{}f}x", speed_up, speed_up < 10 ? 1 : 0));
}

int baseline_of(std::size_t line) { return top + static_cast<int>(line) * row_height; }

std::string panel(const section& shown, const std::vector<std::string>& cases, double origin) {
    std::string drawn =
        label(origin, top - 20, shown.rows.front().flavor + " window", R"(font-weight="bold")");
    for (const row& each : shown.rows) {
        const auto line =
            static_cast<std::size_t>(std::find(cases.begin(), cases.end(), each.name) - cases.begin());
        if (shown.counts(each)) {
            drawn += bar(origin, baseline_of(line), (each.*shown.state).speed_up(), "#60a5fa");
        }
    }
    return drawn + bar(origin, baseline_of(cases.size()), shown.geometric_mean(), "#1d4ed8") +
           fmt::format(R"(<path d="M{} {}V{}" stroke="#555"/>)"
                       "\n",
                       origin, top - 14, baseline_of(cases.size()) + 6);
}

}  // namespace

std::string draw_chart(const std::vector<row>& rows, const std::string& host) {
    std::vector<section> sections = sections_of(rows);
    std::erase_if(sections, [](const section& each) { return each.counted() == 0; });
    if (sections.empty()) return "";
    std::vector<std::string> cases;
    for (const section& shown : sections) {
        for (const row& each : shown.rows) {
            if (shown.counts(each) && std::find(cases.begin(), cases.end(), each.name) == cases.end()) {
                cases.push_back(each.name);
            }
        }
    }

    std::string drawn =
        label(12, 24, "Farside's speed-up over " + host, R"(font-size="16" font-weight="bold")");
    for (std::size_t line = 0; line < cases.size(); ++line) {
        drawn += label(label_width, baseline_of(line), cases[line], R"(text-anchor="end")");
    }
    drawn += label(label_width, baseline_of(cases.size()),
                   fmt::format("Geometric mean, none above {}x", section::largest_counted_ratio),
                   R"(text-anchor="end" font-weight="bold")");
    double left = label_width;
    for (const section& shown : sections) {
        drawn += panel(shown, cases, left + width_of_doubling + 8);
        left += panel_width;
    }
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" font-size="11">)"
        "\n"
        R"(<rect width="100%" height="100%" fill="white"/>)"
        "\n{}</svg>\n",
        left, baseline_of(cases.size() + 1), drawn);
}

}  // namespace bench
