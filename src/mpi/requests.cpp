#include "mpi/requests.hpp"

#include <mutex>
#include <vector>

#include "base/error.hpp"

namespace farside::mpi {
namespace {

struct request_record {
    pending operation;
    bool fetches = false;
    std::uint32_t window_index = 0;

    carrier::milestone goal() const {
        return fetches ? carrier::milestone::answered : carrier::milestone::source_is_free;
    }
    void check() const try { operation.via->check(); } catch (const error& loss) {
        throw operation_error{loss, window_index};
    }
};

struct request_table {
    caller_lock lock;
    std::vector<request_record> records{1};
    std::vector<std::size_t> vacant;
};

request_record record_of(MPI_Request request) {
    auto& table = immortal<request_table>();
    const std::lock_guard guard{table.lock};
    const std::size_t index = request_handle::index_of(request);
    if (index >= table.records.size() || table.records[index].operation.via == nullptr) {
        fail(errc::request, "the request has already been completed. Do not keep copies of its handle.");
    }
    return table.records[index];
}

}  // namespace

MPI_Request new_request(const pending& operation, bool fetches, std::uint32_t window_index) {
    auto& table = immortal<request_table>();
    std::unique_lock guard{table.lock};
    std::size_t index = table.records.size();
    if (!table.vacant.empty()) {
        index = table.vacant.back();
        table.vacant.pop_back();
    } else if (index < request_handle::capacity) {
        table.records.emplace_back();
    } else {
        guard.unlock();
        operation.via->wait(operation.ticket, carrier::milestone::answered);
        return finished_request();
    }
    table.records[index] = {operation, fetches, window_index};
    return request_handle::from_index(index);
}

bool is_complete(MPI_Request request) {
    if (request == finished_request()) return true;
    const request_record record = record_of(request);
    if (!record.operation.via->test(record.operation.ticket, record.goal())) return false;
    record.check();
    return true;
}

served_window* window_of(MPI_Request request) try {
    if (!request_handle::is_ours(request) || request == finished_request()) return nullptr;
    return served_windows.find(record_of(request).window_index);
} catch (const error&) {
    return nullptr;  // The call itself reports that.
}

void await(MPI_Request request, const char* call) {
    if (request == finished_request()) return;
    const request_record record = record_of(request);
    note_call(call, record.window_index);
    record.operation.via->wait(record.operation.ticket, record.goal());
    record.check();
}

void release(MPI_Request request) {
    if (request == finished_request()) return;
    record_of(request);
    auto& table = immortal<request_table>();
    const std::lock_guard guard{table.lock};
    table.records[request_handle::index_of(request)] = {};
    table.vacant.push_back(request_handle::index_of(request));
}

}  // namespace farside::mpi
