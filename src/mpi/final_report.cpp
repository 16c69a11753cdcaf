#include "mpi/final_report.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/descriptor.hpp"
#include "base/machine.hpp"
#include "mpi/ledger.hpp"
#include "mpi/statistics/reports.hpp"
#include "mpi/world.hpp"

namespace farside::mpi {
namespace {

using statistics::job_record;

constinit relaxed<bool> has_reported;

// A rank without statistics never joins, and only the user can tell that from one that is late.
MPI_Comm join_the_others() {
    MPI_Request request = MPI_REQUEST_NULL;
    check_host(PMPI_Ibarrier(MPI_COMM_WORLD, &request), "MPI_Ibarrier");
    const auto patience = settings::get().patience;
    backoff pace;
    for (int done = 0; done == 0;) {
        check_host(call_host<"MPI_Test">(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
        if (runtime::started() && runtime::get().waiting().serve_idly()) pace.note_work();
        if (pace.pause() && patience && pace.has_just_passed(*patience)) {
            announce(
                "MPI_Finalize waits for the other ranks' statistics. Some rank is still at work, or was "
                "started without --stats.");
        }
    }
    MPI_Comm own = MPI_COMM_NULL;
    check_host(PMPI_Comm_split(MPI_COMM_WORLD, 0, 0, &own), "MPI_Comm_split");
    return own;
}

template <class Record>
void send_all(const std::vector<Record>& records, int to, MPI_Comm comm) {
    check_host(
        PMPI_Send(records.data(), static_cast<int>(records.size() * sizeof(Record)), MPI_BYTE, to, 0, comm),
        "MPI_Send");
}

template <class Map>
auto values_of(const Map& all) {
    std::vector<typename Map::mapped_type> values;
    values.reserve(all.size());
    for (const auto& [key, value] : all) values.push_back(value);
    return values;
}

template <class Record>
void receive_into(job_record& sum, int from, MPI_Comm comm) {
    MPI_Status status{};
    int bytes = 0;
    check_host(call_host<"MPI_Probe">(from, 0, comm, &status), "MPI_Probe");
    PMPI_Get_count(&status, MPI_BYTE, &bytes);
    std::vector<Record> records(static_cast<std::size_t>(bytes) / sizeof(Record));
    check_host(call_host<"MPI_Recv">(static_cast<void*>(records.data()), bytes, MPI_Datatype{MPI_BYTE}, from,
                                     0, comm, &status),
               "MPI_Recv");
    for (const Record& each : records) sum.add(each);
}

// Up a binomial tree. Returns whether this rank is its root.
bool sum_over(MPI_Comm comm, job_record& sum) {
    const host_collectives all{comm};
    for (int step = 1; step < all.size(); step *= 2) {
        if ((all.rank() & step) != 0) {
            send_all(std::vector{sum.totals}, all.rank() - step, comm);
            send_all(values_of(sum.windows), all.rank() - step, comm);
            send_all(values_of(sum.rails), all.rank() - step, comm);
            return false;
        }
        if (all.rank() + step >= all.size()) continue;
        receive_into<statistics::job_totals>(sum, all.rank() + step, comm);
        receive_into<statistics::window_record>(sum, all.rank() + step, comm);
        receive_into<statistics::rail_record>(sum, all.rank() + step, comm);
    }
    return true;
}

void publish(job_record&& job, const std::string& path) {
    // Its leader may be in another report.
    for (auto& [id, window] : job.windows) window.windows = std::max<std::uint64_t>(window.windows, 1);
    announce(as_text(job));
    if (path.empty()) return;
    const std::string json = as_json(job);
    const standard_streams_guard streams;
    FILE* file = std::fopen(path.c_str(), "we");
    const bool is_written = file != nullptr && std::fputs(json.c_str(), file) >= 0;
    if (file == nullptr || std::fclose(file) != 0 || !is_written) {
        announce(
            text("cannot write {}: {}. It was to hold:\n{}", in_quotes(path), describe_errno(errno), json));
    }
}

}  // namespace

std::string another_statistics_file() {
    std::string path = settings::get().statistics_file;
    return path.empty() ? path : path.insert(path.rfind('.'), text(".{:08x}", random_number() >> 32));
}

void report_statistics_of_world() {
    if (!keeps_statistics() || !has_world()) return;
    has_reported.set(true);
    job_record sum = own_statistics();
    MPI_Comm comm = join_the_others();
    if (sum_over(comm, sum)) publish(std::move(sum), settings::get().statistics_file);
    PMPI_Comm_free(&comm);
}

void report_own_statistics() {
    if (keeps_statistics() && !has_reported.get()) publish(own_statistics(), another_statistics_file());
}

}  // namespace farside::mpi
