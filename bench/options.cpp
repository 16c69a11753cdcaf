#include "options.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

namespace bench {

bool options::has_native_flavor() const {
    return std::any_of(flavors.begin(), flavors.end(),
                       [](const std::string& each) { return each.starts_with("native"); });
}

std::optional<int> parse(int argc, char** argv, options& chosen) {
    CLI::App app{"Times one-sided calls on the host MPI and on Farside, and checks the data."};
    app.footer("farside bench also takes --libmpi PATH, the MPI library, if it is not beside the launcher.");
    app.add_option("--rounds", chosen.rounds, "Rounds of each case; the best counts")
        ->check(CLI::Range(1, 100000))
        ->capture_default_str();
    std::vector<std::string> known_flavors = options{}.flavors;
    known_flavors.emplace_back("shared");
    app.add_option("--flavors", chosen.flavors, "Kinds of window, or of the C++ library's region")
        ->delimiter(',')
        ->transform(CLI::IsMember(known_flavors, CLI::ignore_case));
    CLI::Option* sizes =
        app.add_option("--sizes", chosen.sizes, "Further sizes of put, get and accumulate, such as 256,32KB")
            ->delimiter(',')
            ->transform(CLI::AsSizeValue(false))
            ->check(CLI::Range(8, 1 << 30));
    app.add_option("--only", chosen.only, "Run the cases whose names contain this text; it may be repeated");
    CLI::Option* sweep =
        app.add_flag(
               "--sweep", chosen.sweeps,
               "Time other cases, in groups that --only can pick. Two ranks run Size:, Layout:, Reduction:, "
               "Operation:, Epoch:, Target: and Many:, or Native: on a native flavor. More ranks run Crowd:")
            ->excludes(sizes);
    app.add_option("--threads", chosen.threads,
                   "Time only the group Threads:, with this many threads on one of two ranks")
        ->check(CLI::Range(1, 64))
        ->needs(sweep);
    app.add_flag("--skip-host", chosen.skips_host, "Time only Farside");
    CLI::Option* csv = app.add_flag("--csv", chosen.csv, "Print comma-separated values");
    app.add_flag("--json", chosen.json, "Print JSON")->excludes(csv);
    app.add_option("--chart", chosen.chart_file, "Also draw the speed-ups, in this SVG file")
        ->type_name("FILE");
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& failure) {
        return app.exit(failure);
    }
    if (chosen.sweeps && app.count("--rounds") == 0) chosen.rounds = 3;
    if (chosen.sweeps && app.count("--flavors") == 0) {
        chosen.flavors = {"allocated", "created", "dynamic", "shared"};
    }
    if (chosen.threads != 0 && chosen.has_native_flavor()) {
        return app.exit(CLI::ValidationError{
            "--threads", "its cases are for windows. Leave the native ones out of --flavors."});
    }
    return std::nullopt;
}

}  // namespace bench
