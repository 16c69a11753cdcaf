// The calls of <farside/mpi_ext.h>.
#include <farside/mpi_ext.h>

#include "mpi/counted_calls.hpp"
#include "mpi/entry_points.hpp"
#include "mpi/requests.hpp"
#include "mpi/statements.hpp"

namespace farside::mpi {
namespace {

static_assert(FARSIDE_MAX_NUM_NOTIFY == tally::most);

// The host has no such calls.
template <class Body>
[[gnu::always_inline]] inline int serve_alone(const char* call, MPI_Win win, Body body) {
    served_window* found = find_window(win);
    if (found == nullptr) [[unlikely]] {
        return window_handle::is_ours(win) ? raise_freed_window(call) : raise_hosts_window(win, call);
    }
    return serve_found(*found, call, body);
}

template <call_name Name, auto State, class... Request>
struct notified;

template <call_name Name, class... Args, operation (*State)(Args...), class... Request>
struct notified<Name, State, Request...> {
    static int call(Args... arguments, int index, MPI_Win win, Request... request) {
        return serve_alone(
            Name.text.data(), win, [=](served_window & served) __attribute__((always_inline)) {
                (required(request, "request"), ...);
                window& where = *served.core;
                const operation asked = State(arguments...);
                const bool has_target = asked.rank != MPI_PROC_NULL;
                tally* mapped = has_target ? where.prepare_to_notify(asked.rank, index) : nullptr;
                // A request is the transfer's, so that its notification need not be answered.
                [[maybe_unused]] const pending left = start_transfer(where, asked);
                if (has_target) where.notify(asked.rank, index, mapped);
                ((*request = request_for(left, action{asked.code}.fetches(), win)), ...);
            });
    }
};

int set_count(MPI_Win win, MPI_Info /*info*/, int count) {
    return serve_alone("Farside_Win_set_num_notify", win, [&](served_window& where) {
        tallies::fresh_set fresh;
        const auto failure = own_failure(where, [&] { fresh = where.core->prepare_tallies(count); });
        where.core->replace_tallies(std::move(fresh), failure);
    });
}

int get_count(MPI_Win win, int rank, int* count) {
    return serve_alone("Farside_Win_get_num_notify", win, [&](served_window& where) {
        int& answer = required(count, "num_notifications");
        answer = static_cast<int>(where.core->tally_count_at(rank));
    });
}

template <call_name Name, auto Read>
int read_value(MPI_Win win, int index, MPI_Count* value) {
    return serve_alone(Name.text.data(), win, [&](served_window& where) {
        MPI_Count& answer = required(value, "value");
        answer = static_cast<MPI_Count>((where.core->poll_tally(index).*Read)());
    });
}

int wait_for_counter(MPI_Win win, int index, MPI_Count threshold, MPI_Count* value) {
    return serve_alone("Farside_Win_wait_notify", win, [&](served_window& where) {
        if (threshold < 0) fail(errc::count, "the threshold is {}. It must not be negative.", threshold);
        const std::uint64_t count = where.core->await_tally(index, static_cast<std::uint64_t>(threshold));
        if (value != nullptr) *value = static_cast<MPI_Count>(count);
    });
}

template <call_name Name, auto State, class... Request>
void add(entry_points& calls) {
    calls.add(Name.text.data(),
              counted<notified<Name, State, Request...>::call, State, 1, int, MPI_Win, Request...>::choose());
}

}  // namespace

void add_notified_calls(entry_points& calls) {
    add<"Farside_Put_notify", put<int>>(calls);
    add<"Farside_Put_notify_c", put<MPI_Count>>(calls);
    add<"Farside_Rput_notify", put<int>, MPI_Request*>(calls);
    add<"Farside_Rput_notify_c", put<MPI_Count>, MPI_Request*>(calls);
    add<"Farside_Get_notify", get<int>>(calls);
    add<"Farside_Get_notify_c", get<MPI_Count>>(calls);
    add<"Farside_Rget_notify", get<int>, MPI_Request*>(calls);
    add<"Farside_Rget_notify_c", get<MPI_Count>, MPI_Request*>(calls);
    add<"Farside_Accumulate_notify", accumulate<int>>(calls);
    add<"Farside_Accumulate_notify_c", accumulate<MPI_Count>>(calls);
    add<"Farside_Raccumulate_notify", accumulate<int>, MPI_Request*>(calls);
    add<"Farside_Raccumulate_notify_c", accumulate<MPI_Count>, MPI_Request*>(calls);
    add<"Farside_Get_accumulate_notify", get_accumulate<int>>(calls);
    add<"Farside_Get_accumulate_notify_c", get_accumulate<MPI_Count>>(calls);
    add<"Farside_Rget_accumulate_notify", get_accumulate<int>, MPI_Request*>(calls);
    add<"Farside_Rget_accumulate_notify_c", get_accumulate<MPI_Count>, MPI_Request*>(calls);
    calls.add("Farside_Win_set_num_notify", set_count);
    calls.add("Farside_Win_get_num_notify", get_count);
    calls.add("Farside_Win_get_notify_value", read_value<"Farside_Win_get_notify_value", &tally::read>);
    calls.add("Farside_Win_reset_notify_value", read_value<"Farside_Win_reset_notify_value", &tally::take>);
    calls.add("Farside_Win_wait_notify", timed<wait_for_counter, statistics::wait::notification>());
}

}  // namespace farside::mpi
