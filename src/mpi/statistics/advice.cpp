#include "base/text.hpp"
#include "mpi/statistics/reports.hpp"

namespace farside::mpi::statistics {
namespace {

// With fewer calls or bytes than these, there is too little to gain.
constexpr std::uint64_t many_calls = 1000;
constexpr std::uint64_t many_bytes = 16 * mib;

std::string on_memory(const window_record& window) {
    const amount& indirect = at(window.paths, path::owner);
    if (indirect.calls < many_calls && indirect.bytes < many_bytes) return "";
    return text("{} operations went through the rank that owns the memory. {}", indirect.calls,
                window.made_as == flavor::dynamic
                    ? "They would be faster on attached memory from MPI_Alloc_mem."
                    : "This window would be faster from MPI_Win_allocate, or on memory from MPI_Alloc_mem.");
}

// The result of an atomic is usually needed at once.
std::string on_flushing(const window_record& window) {
    const std::uint64_t all = sum_of(window.paths).calls;
    const std::uint64_t distant = all - at(window.paths, path::mapped).calls;
    const std::uint64_t completions =
        at(window.waits, wait::flush).calls + at(window.waits, wait::unlock).calls;
    if (distant < many_calls || 2 * completions <= all ||
        2 * sum_of(at(window.operations, kind::atomic)).calls > all) {
        return "";
    }
    return text(
        "{} flushes and unlocks complete {} operations, and most of them cost a round trip. Start several "
        "operations before each, or use MPI_Win_flush_local where only the buffer is needed.",
        completions, all);
}

std::string on_sizes(const window_record& window) {
    amount small;
    for (const kind moving : {kind::put, kind::get}) {
        small += at(window.operations, moving)[0];
        small += at(window.operations, moving)[1];
    }
    // Only those of one epoch or flush could be joined.
    if (small.calls < 100 * many_calls || small.calls < 16 * sum_of(window.waits).calls ||
        2 * small.ns < window.ns()) {
        return "";
    }
    return text(
        "{} puts and gets carry {} bytes or less. Join those to one rank into larger ones, with a derived "
        "datatype if they are not adjacent.",
        small.calls, size_limits[1]);
}

std::string on_balance(const window_record& window, const job_totals& job) {
    constexpr std::uint64_t ns_of_long_wait = 1'000'000;
    constexpr std::uint64_t ns_for_slowest_byte = 100;
    for (const wait meeting : {wait::fence, wait::pscw, wait::lock}) {
        const amount& waited = at(window.waits, meeting);
        if (5 * waited.ns <= job.ns || waited.ns < waited.calls * ns_of_long_wait ||
            waited.ns < sum_of(window.paths).bytes * ns_for_slowest_byte) {
            continue;
        }
        return text("{}% of the run is spent waiting for other ranks, and not for data. {}",
                    100 * waited.ns / std::max(job.ns, waited.ns),
                    meeting == wait::lock
                        ? "Hold locks for less long, or use shared locks and atomics."
                        : "Even out the work between epochs, or use MPI_Win_lock_all and flushes.");
    }
    return "";
}

}  // namespace

std::vector<std::string> advice_for(const window_record& window, const job_totals& job) {
    std::vector<std::string> all{on_memory(window), on_flushing(window), on_sizes(window),
                                 on_balance(window, job)};
    std::erase(all, "");
    return all;
}

}  // namespace farside::mpi::statistics
