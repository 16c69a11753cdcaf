#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>

#include "cli/commands.hpp"

int main(int argc, char** argv) try {
    CLI::App app{"Farside serves the one-sided calls of MPI programs.", "farside"};
    app.require_subcommand(1);

    CLI::App* run =
        app.add_subcommand("run", "Run a program on Farside: mpirun -n 4 farside run ./app [ARG...]");
    std::string hostile;
    run->add_flag("--hostile{on}", hostile,
                  "Run it on the worst network that the guarantees allow. --hostile=SEED repeats a run");
    std::string statistics;
    run->add_flag("--stats{on}", statistics,
                  "End with a report on its windows. --stats=FILE.json also writes that file");
    CLI::App* bench =
        app.add_subcommand("bench", "Time Farside beside the host MPI: mpirun -n 2 farside bench");
    bench->allow_extras()->set_help_flag();
    std::string library;
    bench->add_option("--libmpi", library);
    CLI::App* info = app.add_subcommand(
        "info", "Show the MPI, transports and rails of this host, and how each guarantee is met");
    info->add_option("--libmpi", library, "The MPI library, if it is not beside the launcher");

    for (CLI::App* each : {&app, run, bench, info}) {
        each->set_version_flag("--version", "farside " FARSIDE_VERSION);
    }

    // What follows the program's name is the program's, even where it looks like an option of ours.
    int own_count = argc;
    if (argc > 2 && argv[1] == run->get_name()) {
        own_count = 2;
        while (own_count < argc && argv[own_count][0] == '-' &&
               argv[own_count - 1] != std::string_view{"--"}) {
            ++own_count;
        }
    }
    CLI11_PARSE(app, argv[own_count - 1] == std::string_view{"--"} ? own_count - 1 : own_count, argv);

    if (*info) return farside::cli::info(library);
    if (*bench) return farside::cli::bench(library, bench->remaining());
    if (!hostile.empty()) setenv("FARSIDE_HOSTILE", hostile.c_str(), 1);
    if (!statistics.empty()) setenv("FARSIDE_STATS", statistics.c_str(), 1);
    if (own_count < argc) return farside::cli::run(argv + own_count);
    throw std::runtime_error{"name the program to run, as in: mpirun -n 4 farside run ./app"};
} catch (const std::exception& failure) {
    std::fprintf(stderr, "farside: %s\n", failure.what());
    return 2;
}
