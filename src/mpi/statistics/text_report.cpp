#include <algorithm>
#include <vector>

#include "base/text.hpp"
#include "mpi/statistics/reports.hpp"

namespace farside::mpi::statistics {
namespace {

constexpr std::size_t most_windows_shown = 5;

std::string scaled(std::uint64_t value, double step, std::initializer_list<const char*> units) {
    auto left = static_cast<double>(value);
    const auto* unit = units.begin();
    for (; left >= step && unit + 1 != units.end(); ++unit) left /= step;
    return left < 100 ? text("{:.3g} {}", left, *unit) : text("{:.0f} {}", left, *unit);
}
std::string size_text(std::uint64_t bytes) { return scaled(bytes, 1024, {"B", "KB", "MB", "GB", "TB"}); }
std::string time_text(std::uint64_t ns) { return scaled(ns, 1000, {"ns", "us", "ms", "s"}); }
std::string share_text(std::uint64_t part, std::uint64_t whole) {
    return 100 * part < whole ? "<1%"
                              : text("{:.0f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

std::string describe_operations(const window_record& window) {
    std::string lines;
    for (std::size_t what = 0; what < kind_names.size(); ++what) {
        const amount all = sum_of(window.operations[what]);
        if (all.calls == 0) continue;
        std::vector<std::string> sizes;
        for (std::size_t size = 0; size <= size_limits.size(); ++size) {
            if (const std::uint64_t calls = window.operations[what][size].calls) {
                sizes.push_back(text("{} {} {}", share_text(calls, all.calls),
                                     size < size_limits.size() ? "to" : "over",
                                     size_text(size_limits[std::min(size, size_limits.size() - 1)])));
            }
        }
        lines += text("  {:<25}{:>11}{:>10}{:>10}  {}\n", kind_names[what], all.calls, time_text(all.ns),
                      size_text(all.bytes), listed(sizes));
    }
    return lines;
}

std::string describe_paths(const window_record& window) {
    constexpr std::array ways{"by load and store", "through the owner", "over the network"};
    std::vector<std::string> used;
    for (std::size_t way = 0; way < ways.size(); ++way) {
        if (const amount& on = window.paths[way]; on.calls > 0) {
            used.push_back(text("{} {} ({})", share_text(on.calls, sum_of(window.paths).calls), ways[way],
                                size_text(on.bytes)));
        }
    }
    return used.empty() ? "" : text("  Paths: {}\n", listed(used));
}

std::string describe(const std::string& title, const window_record& window, const job_totals& job) {
    std::string lines = text("\n{}: {}, {}{} ranks, {}\n  {:<25}{:>11}{:>10}{:>10}  Sizes\n", title,
                             at(flavor_names, window.made_as), window.windows > 1 ? "up to " : "",
                             window.ranks, window.transports.view(), "", "Calls", "Time", "Bytes");
    lines += describe_operations(window);
    for (std::size_t cause = 0; cause < wait_names.size(); ++cause) {
        if (const amount& waited = window.waits[cause]; waited.calls > 0) {
            lines += text("  {:<25}{:>11}{:>10}\n", wait_names[cause], waited.calls, time_text(waited.ns));
        }
    }
    lines += describe_paths(window);
    for (const std::string& sentence : advice_for(window, job)) lines += text("  Advice: {}\n", sentence);
    return lines;
}

std::string describe_windows(const job_record& job) {
    std::vector<std::pair<std::size_t, const window_record*>> numbered;
    numbered.reserve(job.windows.size());
    for (const auto& [id, window] : job.windows) numbered.emplace_back(numbered.size() + 1, &window);
    std::ranges::stable_sort(numbered, std::greater{}, [](const auto& each) { return each.second->ns(); });

    std::string lines;
    std::optional<window_record> rest;
    std::size_t shown = 0;
    for (const auto& [number, window] : numbered) {
        if (window->id.is_pooled() || ++shown > most_windows_shown) {
            rest ? rest->add(*window) : void(rest = *window);
            continue;
        }
        const std::string_view name = window->name.view();
        lines += describe(text("Window {}{}", number, name.empty() ? "" : " " + in_quotes(name)), *window,
                          job.totals);
    }
    return rest ? lines + describe(text("Other windows ({})", rest->windows), *rest, job.totals) : lines;
}

}  // namespace

std::string as_text(const job_record& job) {
    const auto& [ranks, run_ns, declined] = job.totals;
    std::string lines = text("statistics of {} rank{}. ", ranks, ranks == 1 ? "" : "s");
    std::uint64_t ns = 0;
    for (const auto& [id, window] : job.windows) ns += window.ns();
    lines += job.windows.empty()
                 ? "Farside has served no window.\n"
                 : text("Summed over them, one-sided calls took {} of the {} since the first window.\n",
                        time_text(ns), time_text(run_ns));
    if (declined > 0) {
        lines += text("Windows that were left to the host MPI, and are not counted: {}\n", declined);
    }
    lines += describe_windows(job);
    if (!job.rails.empty()) lines += "\n";
    for (const auto& [name, rail] : job.rails) {
        lines += text("Rail {}: {} requests; {} in stripes of large transfers\n", name, rail.requests,
                      size_text(rail.striped_bytes));
    }
    lines.pop_back();
    return lines;
}

}  // namespace farside::mpi::statistics
