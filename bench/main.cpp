// An MPI program that times the host's calls and Farside's, and then the C++ library.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <farside/mpi.hpp>
#include <fstream>
#include <numeric>
#include <optional>
#include <sstream>

#include "bare_tcp.hpp"
#include "chart.hpp"
#include "native_cases.hpp"
#include "options.hpp"
#include "probe.hpp"
#include "progress_line.hpp"
#include "report.hpp"
#include "trial.hpp"

namespace bench {
namespace {

// Empty unless Farside serves it.
std::string transports_of(const calls& mpi, const test_window& window) {
    if (!window.was_made()) return "";
    MPI_Info info = MPI_INFO_NULL;
    std::array<char, 64> names{};
    int found = 0;
    mpi.Win_get_info(window.handle, &info);
    MPI_Info_get(info, "farside_transports", names.size() - 1, names.data(), &found);
    MPI_Info_free(&info);
    return names.data();
}

void time_round_trips(trial& run, const bare_tcp& line) {
    constexpr std::size_t count = 1024;
    run.time(true, count, [&](std::size_t /*pass*/) {
        for (std::uint64_t word = run.seed; word < run.seed + count; ++word) {
            if (run.rank == 0) line.send(word);
            run.expect(line.receive() == word);
            if (run.rank == 1) line.send(word);
        }
    });
}

std::string name_of_host() {
    std::string version(8192, '\0');  // The longest of any ABI.
    int length = 0;
    MPI_Get_library_version(version.data(), &length);
    std::istringstream words{version.substr(0, version.find_first_of(std::string_view{",\n\0", 3}))};
    std::string name;
    for (std::string word; words >> word;) {
        if (word != "Version:") name.append(name.empty() ? "" : " ").append(word);
    }
    return name;
}

// Open MPI 4 crashes in a compare-and-swap on an allocated window. Both 4 and 5 hang once they are given more
// regions than their limit.
bool crashes_host(const std::string& flavor, const bench_case& what) {
    static const std::string host = name_of_host();
    if (host.starts_with("Open MPI") && what.name.find("10000 regions") != std::string::npos) {
        const char* limit = std::getenv("OMPI_MCA_osc_rdma_max_attach");
        return limit == nullptr || std::strtol(limit, nullptr, 10) <= 10'000;
    }
    return host.starts_with("Open MPI v4") && flavor == "allocated" &&
           what.name.find("Compare-and-swap") != std::string::npos;
}

std::vector<bench_case> cases_for(const options& chosen, int ranks) {
    if (!chosen.sweeps) return all_cases(chosen.sizes);
    if (ranks > 2) return crowd_cases();
    return chosen.threads != 0 ? thread_cases(chosen.threads) : sweep_cases();
}

class session {
public:
    session(const options& chosen, int rank)
        : chosen_{chosen}, rank_{rank}, source_{words()}, results_{words()} {
        std::iota(source_.data.get(), source_.data.get() + words(), 2e9);
        std::erase_if(cases_, [&](const bench_case& each) { return !is_chosen(each.name); });
    }

    void measure(const std::string& flavor, std::vector<row>& rows) {
        if (flavor == "shared" && !ranks_share_memory()) return;
        test_window of_host{host_, flavor, words()};
        test_window of_farside{linked_, flavor, words()};
        if (!of_host.was_made() && !of_farside.was_made()) return;
        std::optional<test_window> ordered;
        if (!chosen_.sweeps && of_farside.was_made()) ordered.emplace(of_farside, words());
        const bool has_farside = !transports_of(linked_, of_farside).empty();
        if (transports_of(linked_, of_farside) == "tcp" && ranks_ == 2 && !floor_ && is_chosen(floor_name) &&
            floor_.emplace(rank_).is_connected()) {
            cases_.insert(cases_.begin(),
                          {floor_name, [this](trial& run) { time_round_trips(run, *floor_); }, false});
        }
        std::vector<bench_case> cases = cases_;
        std::erase_if(
            cases, [&](const bench_case& each) { return each.needs_dynamic_window && flavor != "dynamic"; });
        const std::size_t first = rows.size();
        for (const bench_case& each : cases) rows.push_back({flavor, each.name, each.in_mean});
        // The rounds of a case are spread over the whole run, so that each meets the machine's better
        // moments.
        for (int round = 0; round < chosen_.rounds; ++round) {
            progress_.begin_round(flavor);
            for (std::size_t index = 0; index < cases.size(); ++index) {
                row& result = rows[first + index];
                const bench_case& what = cases[index];
                if (of_host.was_made() && !chosen_.skips_host && !crashes_host(flavor, what)) {
                    record(result, &times::host, [&] {
                        return run_once(what.run_on_host ? what.run_on_host : what.run, host_, of_host,
                                        flavor);
                    });
                }
                if (has_farside) {
                    record(result, &times::farside, [&] {
                        return run_once(what.run, linked_, what.needs_strong_window ? *ordered : of_farside,
                                        flavor);
                    });
                }
            }
        }
    }

    void measure_library(const std::string& flavor, std::vector<row>& rows) {
        std::vector<native_case> cases = chosen_.sweeps ? native_sweep_cases() : native_cases(chosen_.sizes);
        std::erase_if(cases, [&](const native_case& each) { return !is_chosen(each.name); });
        using farside::memory_kind;
        native_setup setup{farside::group_of(MPI_COMM_WORLD),
                           flavor == "native-allocated" ? memory_kind::allocated : memory_kind::registered,
                           words()};
        const std::size_t first = rows.size();
        for (const native_case& each : cases) rows.push_back({flavor, each.name, false});
        for (int round = 0; round < chosen_.rounds; ++round) {
            progress_.begin_round(flavor);
            for (std::size_t index = 0; index < cases.size(); ++index) {
                record(rows[first + index], &times::farside, [&] { return cases[index].run(setup); });
            }
        }
    }

private:
    static constexpr const char* floor_name = "Bare TCP round trip, polled";

    bool is_chosen(const std::string& name) const {
        return chosen_.only.empty() ||
               std::any_of(chosen_.only.begin(), chosen_.only.end(), [&](const std::string& part) {
                   return strcasestr(name.c_str(), part.c_str()) != nullptr;
               });
    }

    std::size_t words() const {
        std::size_t largest = large_bytes;
        if (!chosen_.sweeps) {
            for (const std::size_t bytes : chosen_.sizes) largest = std::max(largest, bytes);
        } else if (ranks_ == 2 && chosen_.threads == 0) {
            largest = largest_sweep_bytes;
        }
        return largest / sizeof(word) + spare_words;
    }

    outcome run_once(const std::function<void(trial&)>& what, const calls& mpi, test_window& window,
                     const std::string& flavor) {
        trial run{mpi, window, flavor, source_.data.get(), results_.data.get(), rank_, ranks_, ++seed_};
        what(run);
        // A host may have such limits, and then has no time. Farside may not.
        if (run.was_refused) return {timing{}.best_ns, &mpi == &host_};
        return {run.ns, run.right};
    }

    template <class Run>
    void record(row& result, timing times::*side, Run run) {
        const bool was_near = probe_.cores_are_near();
        const outcome own = run();
        std::array<double, 2> worst{own.ns, own.right ? 0.0 : 1.0};
        MPI_Allreduce(MPI_IN_PLACE, worst.data(), 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        for (times* each : {&result.near, &result.far, &result.apart, &result.mixed}) {
            (each->*side).wrong |= worst[1] != 0;
        }
        if (probe_.cores_are_near() != was_near) return;
        times& unprobed = ranks_ > 2 ? result.mixed : result.apart;
        times& in_state = was_near ? result.near : probe_.has_shared_memory() ? result.far : unprobed;
        double& best_ns = (in_state.*side).best_ns;
        best_ns = std::min(best_ns, worst[0]);
    }

    const options& chosen_;
    int rank_;
    int ranks_ = size_of(MPI_COMM_WORLD);
    heap_words source_;
    heap_words results_;
    std::vector<bench_case> cases_ = cases_for(chosen_, ranks_);
    calls host_ = calls::of_host();
    calls linked_;
    core_probe probe_{host_, rank_};
    std::optional<bare_tcp> floor_;
    progress_line progress_{rank_ == 0, chosen_.flavors.size() * static_cast<std::size_t>(chosen_.rounds)};
    std::uint64_t seed_ = 0;
};

bool report(const std::vector<row>& rows, const options& chosen) {
    chosen.json ? print_json(rows, name_of_host()) : chosen.csv ? print_csv(rows) : print_table(rows);
    if (chosen.chart_file.empty()) return true;
    const std::string chart = draw_chart(rows, name_of_host());
    if (!chart.empty() && std::ofstream{chosen.chart_file} << chart << std::flush) return true;
    fmt::print(stderr, "farside bench: cannot write the chart to {}: {}.\n", chosen.chart_file,
               chart.empty() ? "no case was timed on both the host and Farside" : std::strerror(errno));
    return false;
}

// Empty if the job suits the options.
std::string objection_to(const options& chosen, int ranks, int thread_level) {
    if (ranks < 2 || (ranks > 2 && !chosen.sweeps)) {
        return fmt::format(
            "it needs 2 ranks, or more with --sweep, and has {}. Use mpirun -n 2, or srun -n 2 with "
            "--mpi=pmix or pmi2",
            ranks);
    }
    if (ranks > 2 && (chosen.threads != 0 || chosen.has_native_flavor())) {
        return fmt::format("{} needs 2 ranks and has {}. Use mpirun -n 2",
                           chosen.threads != 0 ? "--threads" : "a native flavor", ranks);
    }
    if (chosen.threads != 0 && thread_level != MPI_THREAD_MULTIPLE) {
        return "--threads needs MPI_THREAD_MULTIPLE, which this MPI does not provide";
    }
    return "";
}

int run(const options& chosen, int thread_level) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (const std::string objection = objection_to(chosen, size_of(MPI_COMM_WORLD), thread_level);
        !objection.empty()) {
        if (rank == 0) fmt::print(stderr, "farside bench: {}.\n", objection);
        return 2;
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD,
                            MPI_ERRORS_RETURN);  // Some hosts cannot make every kind of window.
    session timed{chosen, rank};
    std::vector<row> rows;
    for (const std::string& flavor : chosen.flavors) {
        flavor.starts_with("native") ? timed.measure_library(flavor, rows) : timed.measure(flavor, rows);
    }
    if (rows.empty()) {
        if (rank == 0) {
            fmt::print(stderr, "farside bench: no case matches --only, on a flavor that can be made here.\n");
        }
        return 2;
    }
    if (rank == 0 && !report(rows, chosen)) return 2;
    return std::any_of(rows.begin(), rows.end(), [](const row& each) { return each.near.farside.wrong; }) ? 1
                                                                                                          : 0;
}

}  // namespace
}  // namespace bench

[[gnu::visibility("default")]] int main(int argc, char** argv) try {
    bench::options chosen;
    if (const auto status = bench::parse(argc, argv, chosen)) return *status;
    int thread_level = 0;
    chosen.threads == 0 ? MPI_Init(nullptr, nullptr)
                        : MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &thread_level);
    const int status = bench::run(chosen, thread_level);
    std::fflush(stdout);
    MPI_Finalize();
    return status;
} catch (const std::exception& failure) {
    std::fprintf(stderr, "farside bench: %s\n", failure.what());
    return 2;
}
