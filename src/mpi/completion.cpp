// The wait and test calls, for any mix of Farside's requests and the host's.
#include <span>
#include <string_view>
#include <vector>

#include "mpi/blocking.hpp"
#include "mpi/conversions.hpp"
#include "mpi/counted_calls.hpp"
#include "mpi/entry_points.hpp"
#include "mpi/requests.hpp"
#include "mpi/served_window.hpp"
#include "mpi/status_arrays.hpp"
#include "mpi/world.hpp"

namespace farside::mpi {
namespace {

// The Request_get_status calls only look, and the others also release what is complete.
enum class effect : bool { look, release };

enum class manner : bool { tests, waits };

using request_span = std::span<MPI_Request>;

bool is_ours(MPI_Request request) { return request_handle::is_ours(request); }

request_span span_of(MPI_Request* requests, int count) {
    return {requests, requests != nullptr && count > 0 ? static_cast<std::size_t>(count) : 0};
}
bool any_ours(request_span all) { return std::any_of(all.begin(), all.end(), is_ours); }
bool any_of_host(request_span all) {
    return std::any_of(all.begin(), all.end(),
                       [](auto each) { return !is_ours(each) && each != MPI_REQUEST_NULL; });
}

void finish(MPI_Request& request, MPI_Status* status, effect what) {
    if (what == effect::release) {
        if (request != finished_request()) release(request);
        request = MPI_REQUEST_NULL;
    }
    if (status == MPI_STATUS_IGNORE) return;
    *status = {};
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
}

// Runs a call of the host on a copy of the array in which Farside's requests are null.
template <class Call>
int without_ours(request_span all, effect what, Call call) {
    std::vector<MPI_Request> theirs{all.begin(), all.end()};
    std::replace_if(theirs.begin(), theirs.end(), is_ours, MPI_REQUEST_NULL);
    const int result = call(static_cast<int>(theirs.size()), theirs.data());
    for (std::size_t index = 0; index < all.size() && what == effect::release; ++index) {
        if (!is_ours(all[index])) all[index] = theirs[index];
    }
    return result;
}

// For a call that has a request of Farside's, which a program may be repeating to wait for a peer.
template <class Body>
int with_ours(const char* call, Body body, manner how = manner::tests) try {
    progress& waiting = runtime::get().waiting();
    if (!progress::count_down()) waiting.pass_time();
    if (how == manner::tests) waiting.serve();  // A wait serves by itself, once its own request has left.
    return body();
} catch (const operation_error& failure) {
    served_window* where = served_windows.find(failure.window_index);
    return where != nullptr && where->core ? raise_on_window(*where, call)
                                           : raise_on_communicator(default_communicator(), call);
} catch (const std::exception&) {
    return raise_on_communicator(default_communicator(), call);
}

template <call_name Name, class... Args>
int ask_host(Args... arguments) {
    constexpr std::string_view name{Name.text.data()};
    if constexpr (name.ends_with("status_any")) {
        return host_status_any(arguments...);
    } else if constexpr (name.ends_with("status_all")) {
        return host_status_all(arguments...);
    } else if constexpr (name.ends_with("status_some")) {
        return host_status_some(arguments...);
    } else {
        return call_host<Name>(arguments...);
    }
}

template <call_name Name, class... Args>
int test_in_host(Args... arguments) {
    if (wrappers_must_poll()) runtime::get().waiting().serve();
    return ask_host<Name>(arguments...);
}

bool test_one(MPI_Request& request, MPI_Status* status, effect what) {
    if (!is_complete(request)) return false;
    finish(request, status, what);
    return true;
}

int test(MPI_Request* request, int* flag, MPI_Status* status) {
    if (request == nullptr || !is_ours(*request)) return test_in_host<"MPI_Test">(request, flag, status);
    return with_ours("MPI_Test", [&] {
        int& answer = required(flag, "flag");
        answer = test_one(*request, status, effect::release) ? 1 : 0;
        return MPI_SUCCESS;
    });
}

int get_status(MPI_Request request, int* flag, MPI_Status* status) {
    if (!is_ours(request)) return test_in_host<"MPI_Request_get_status">(request, flag, status);
    return with_ours("MPI_Request_get_status", [&] {
        required(flag, "flag") = test_one(request, status, effect::look) ? 1 : 0;
        return MPI_SUCCESS;
    });
}

int request_is_complete(MPI_Request request) {
    static const bool host_has_it = find_in_host("PMPIX_Request_is_complete") != nullptr;
    if (!is_ours(request) && host_has_it) return call_host<"MPIX_Request_is_complete">(request);
    int flag = 0;
    get_status(request, &flag, MPI_STATUS_IGNORE);
    return flag;
}

template <call_name Name, effect What>
int test_any(int count, MPI_Request* requests, int* index, int* flag, MPI_Status* status) {
    const request_span all = span_of(requests, count);
    if (!any_ours(all)) return test_in_host<Name>(count, requests, index, flag, status);
    return with_ours(Name.text.data(), [&]() -> int {
        required(index, "index") = MPI_UNDEFINED;
        required(flag, "flag") = 0;
        for (int at = 0; at < count; ++at) {
            if (!is_ours(requests[at]) || !test_one(requests[at], status, What)) continue;
            *index = at;
            *flag = 1;
            return MPI_SUCCESS;
        }
        if (!any_of_host(all)) return MPI_SUCCESS;
        const int result = without_ours(all, What, [&](int size, MPI_Request* theirs) {
            return ask_host<Name>(size, theirs, index, flag, status);
        });
        if (*index == MPI_UNDEFINED) *flag = 0;  // The host has nothing active, but Farside has.
        return result;
    });
}

template <call_name Name, effect What>
int test_some(int count, MPI_Request* requests, int* done, int* indices, MPI_Status* statuses) {
    const request_span all = span_of(requests, count);
    if (!any_ours(all)) return test_in_host<Name>(count, requests, done, indices, statuses);
    return with_ours(Name.text.data(), [&]() -> int {
        required(indices, "array_of_indices");
        required(done, "outcount") = 0;
        const int result =
            !any_of_host(all) ? MPI_SUCCESS : without_ours(all, What, [&](int size, MPI_Request* theirs) {
                return ask_host<Name>(size, theirs, done, indices, statuses);
            });
        if (*done == MPI_UNDEFINED) *done = 0;
        for (int at = 0; at < count; ++at) {
            MPI_Status* status = status_at(statuses, static_cast<std::size_t>(*done));
            if (is_ours(requests[at]) && test_one(requests[at], status, What)) indices[(*done)++] = at;
        }
        return result;
    });
}

void finish_ours(request_span all, MPI_Status* statuses, effect what) {
    for (std::size_t at = 0; at < all.size(); ++at) {
        if (is_ours(all[at])) finish(all[at], status_at(statuses, at), what);
    }
}

template <call_name Name, effect What>
int test_all(int count, MPI_Request* requests, int* flag, MPI_Status* statuses) {
    const request_span all = span_of(requests, count);
    if (!any_ours(all)) return test_in_host<Name>(count, requests, flag, statuses);
    return with_ours(Name.text.data(), [&]() -> int {
        required(flag, "flag") = 0;
        // Every one is tested, so that all their targets get to work.
        if (std::count_if(all.begin(), all.end(),
                          [](auto each) { return is_ours(each) && !is_complete(each); }) > 0) {
            return MPI_SUCCESS;
        }
        const int result = without_ours(all, What, [&](int size, MPI_Request* theirs) {
            return ask_host<Name>(size, theirs, flag, statuses);
        });
        if (*flag != 0 || result != MPI_SUCCESS) finish_ours(all, statuses, What);
        return result;
    });
}

[[gnu::noinline]] int wait_in_full(MPI_Request* request, MPI_Status* status) {
    if (request != nullptr && is_ours(*request)) {
        return with_ours(
            "MPI_Wait",
            [&] {
                await(*request, "MPI_Wait");
                finish(*request, status, effect::release);
                return MPI_SUCCESS;
            },
            manner::waits);
    }
    if (!wrappers_must_poll()) return call_host<"MPI_Wait">(request, status);
    return poll_until([&](int* done) { return call_host<"MPI_Test">(request, done, status); });
}

int wait(MPI_Request* request, MPI_Status* status) {
    if (request == nullptr || *request != finished_request() || !progress::count_down()) {
        return wait_in_full(request, status);
    }
    finish(*request, status, effect::release);
    return MPI_SUCCESS;
}

// No polling can stand in for the host's MPI_Waitall, so the agent serves meanwhile. MPI_Testall treats the
// requests behind a failed one differently, and MPI_Request_get_status runs error handlers and callbacks.
int wait_all(int count, MPI_Request* requests, MPI_Status* statuses) {
    const request_span all = span_of(requests, count);
    if (!any_ours(all)) return call_host<"MPI_Waitall">(count, requests, statuses);
    return with_ours("MPI_Waitall", [&] {
        // The newest request to each target may still be staged, and all should be under way before any wait.
        for (std::size_t at = all.size(); at-- > 0;) {
            if (is_ours(all[at])) is_complete(all[at]);
        }
        for (MPI_Request each : all) {
            if (is_ours(each)) await(each, "MPI_Waitall");
        }
        const bool needs_host = statuses != MPI_STATUSES_IGNORE || any_of_host(all);
        const int result =
            !needs_host ? MPI_SUCCESS : without_ours(all, effect::release, [&](int size, auto* theirs) {
                return call_host<"MPI_Waitall">(size, theirs, statuses);
            });
        finish_ours(all, statuses, effect::release);
        return result;
    });
}

int wait_any(int count, MPI_Request* requests, int* index, MPI_Status* status) {
    if (!wrappers_must_poll() && !any_ours(span_of(requests, count))) {
        return call_host<"MPI_Waitany">(count, requests, index, status);
    }
    return poll_until([&](int* done) -> int {
        return test_any<"MPI_Testany", effect::release>(count, requests, index, done, status);
    });
}

int wait_some(int count, MPI_Request* requests, int* done, int* indices, MPI_Status* statuses) {
    if (!wrappers_must_poll() && !any_ours(span_of(requests, count))) {
        return call_host<"MPI_Waitsome">(count, requests, done, indices, statuses);
    }
    return poll_until([&](int* any) {
        const int result =
            test_some<"MPI_Testsome", effect::release>(count, requests, done, indices, statuses);
        *any = result == MPI_SUCCESS ? *done : 0;
        return result;
    });
}

// The operation goes on, and the next flush or unlock completes it.
int free_request(MPI_Request* request) {
    if (request == nullptr || !is_ours(*request)) return call_host<"MPI_Request_free">(request);
    return with_ours("MPI_Request_free", [&] {
        finish(*request, MPI_STATUS_IGNORE, effect::release);
        return MPI_SUCCESS;
    });
}

// Cancelling is always allowed to have no effect.
int cancel(MPI_Request* request) {
    return request != nullptr && is_ours(*request) ? MPI_SUCCESS : call_host<"MPI_Cancel">(request);
}

}  // namespace

void add_request_calls(entry_points& calls) {
    calls.add("MPI_Wait", timed_on_requests<wait>());
    calls.add("MPI_Waitall", timed_on_requests<wait_all>());
    calls.add("MPI_Waitany", timed_on_requests<wait_any>());
    calls.add("MPI_Waitsome", timed_on_requests<wait_some>());
    calls.add("MPI_Test", test);
    calls.add("MPI_Testall", test_all<"MPI_Testall", effect::release>);
    calls.add("MPI_Testany", test_any<"MPI_Testany", effect::release>);
    calls.add("MPI_Testsome", test_some<"MPI_Testsome", effect::release>);
    calls.add("MPI_Request_get_status", get_status);
    calls.add("MPI_Request_get_status_all", test_all<"MPI_Request_get_status_all", effect::look>);
    calls.add("MPI_Request_get_status_any", test_any<"MPI_Request_get_status_any", effect::look>);
    calls.add("MPI_Request_get_status_some", test_some<"MPI_Request_get_status_some", effect::look>);
    calls.add("MPIX_Request_is_complete", request_is_complete);
    calls.add("MPI_Request_free", free_request);
    calls.add("MPI_Cancel", cancel);
    calls.add("MPI_Request_c2f", handle_to_integer<"MPI_Request_c2f", request_handle, MPI_Request>);
    calls.add("MPI_Request_toint", handle_to_integer<"MPI_Request_toint", request_handle, MPI_Request>);
    calls.add("MPI_Request_f2c", handle_from_integer<"MPI_Request_f2c", request_handle, MPI_Request>);
    calls.add("MPI_Request_fromint", handle_from_integer<"MPI_Request_fromint", request_handle, MPI_Request>);
}

}  // namespace farside::mpi
