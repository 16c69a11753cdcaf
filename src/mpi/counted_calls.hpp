// Versions of the calls that keep statistics. A call is bound once, so a program without them never meets
// these.
#pragma once

#include <tuple>

#include "mpi/ledger.hpp"
#include "mpi/requests.hpp"

namespace farside::mpi {

// A transfer. `Rest` are the arguments after those of `State`, and the window is among them.
template <auto Call, auto State, std::size_t WindowAt, class... Rest>
struct counted;

template <auto Call, class... Args, operation (*State)(Args...), std::size_t WindowAt, class... Rest>
struct counted<Call, State, WindowAt, Rest...> {
    static auto choose() { return keeps_statistics() ? call : Call; }

    static int call(Args... arguments, Rest... rest) {
        static auto* volatile const real = Call;  // A second copy of it would only fill the cache.
        const std::int64_t start_ns = now_ns();
        const int result = real(arguments..., rest...);
        if (result == MPI_SUCCESS) {
            count_transfer(std::get<WindowAt>(std::tuple{rest...}), State(arguments...), start_ns);
        }
        return result;
    }
};

template <auto Call, statistics::wait Cause, auto FindWindow, class... Args>
int call_timed(Args... arguments) {
    static auto* volatile const real = Call;  // As above.
    const served_window* where = FindWindow(arguments...);
    if (where == nullptr) return real(arguments...);
    statistics::window_record& account = *where->account;  // It outlives the window.
    const std::int64_t start_ns = now_ns();
    const int result = real(arguments...);
    if (result == MPI_SUCCESS) count_wait(account, Cause, start_ns);
    return result;
}

template <std::size_t At>
struct window_argument {
    template <class... Args>
    served_window* operator()(Args... arguments) const {
        return find(std::get<At>(std::tuple{arguments...}));
    }

    static served_window* find(MPI_Win win) { return find_window(win); }
    static served_window* find(MPI_Win* win) { return win != nullptr ? find_window(*win) : nullptr; }
};

// A wait for several windows' requests counts for the first.
struct window_of_requests {
    served_window* operator()(MPI_Request* request, MPI_Status* /*status*/) const {
        return (*this)(1, request);
    }

    template <class... Rest>
    served_window* operator()(int count, MPI_Request* requests, Rest... /*rest*/) const {
        for (int index = 0; index < count && requests != nullptr; ++index) {
            if (served_window* where = window_of(requests[index])) return where;
        }
        return nullptr;
    }
};

template <auto Call, statistics::wait Cause, auto FindWindow, class... Args>
auto choose_timed(int (*plain)(Args...)) {
    return keeps_statistics() ? call_timed<Call, Cause, FindWindow, Args...> : plain;
}

// A call that may wait, whose argument at `WindowAt` is a window or its address.
template <auto Call, statistics::wait Cause, std::size_t WindowAt = 0>
auto timed() {
    return choose_timed<Call, Cause, window_argument<WindowAt>{}>(Call);
}

template <auto Call>
auto timed_on_requests() {
    return choose_timed<Call, statistics::wait::request, window_of_requests{}>(Call);
}

}  // namespace farside::mpi
