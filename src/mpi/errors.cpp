// Error handlers, and the way from an exception to one.
#include <cstdio>
#include <functional>
#include <map>

#include "mpi/entry_points.hpp"
#include "mpi/fortran.hpp"
#include "mpi/host_internals.hpp"
#include "mpi/served_window.hpp"
#include "mpi/world.hpp"

namespace farside::mpi {
namespace {

int class_of(errc code) {
    switch (code) {
        case errc::argument:
        case errc::counter: return MPI_ERR_ARG;
        case errc::assertion: return MPI_ERR_ASSERT;
        case errc::attach: return MPI_ERR_RMA_ATTACH;
        case errc::base: return MPI_ERR_BASE;
        case errc::buffer: return MPI_ERR_BUFFER;
        case errc::count: return MPI_ERR_COUNT;
        case errc::displacement: return MPI_ERR_DISP;
        case errc::epoch: return MPI_ERR_RMA_SYNC;
        case errc::flavor: return MPI_ERR_RMA_FLAVOR;
        case errc::group: return MPI_ERR_GROUP;
        case errc::keyval: return MPI_ERR_KEYVAL;
        case errc::lock_type: return MPI_ERR_LOCKTYPE;
        case errc::no_memory: return MPI_ERR_NO_MEM;
        case errc::op: return MPI_ERR_OP;
        case errc::range: return MPI_ERR_RMA_RANGE;
        case errc::rank: return MPI_ERR_RANK;
        case errc::request: return MPI_ERR_REQUEST;
        case errc::shared: return MPI_ERR_RMA_SHARED;
        case errc::size: return MPI_ERR_SIZE;
        case errc::type: return MPI_ERR_TYPE;
        case errc::window: return MPI_ERR_WIN;
        case errc::access:
        case errc::key:
        case errc::network:
        case errc::none:
        case errc::system:
        case errc::timeout: break;
    }
    return MPI_ERR_OTHER;
}

// Programs compare codes with classes, so the code is the class, and MPI_Error_string adds the message.
struct latest_error {
    int code = MPI_SUCCESS;
    std::array<char, MPI_MAX_ERROR_STRING> message{};
};
thread_local constinit latest_error latest;

int remember(const error& failure, const std::string& message) {
    latest.code = class_of(failure.code());
    std::snprintf(latest.message.data(), latest.message.size(), "%s", message.c_str());
    return latest.code;
}

int error_string(int code, char* string, int* length) {
    const int result = call_host<"MPI_Error_string">(code, string, length);
    if (result == MPI_SUCCESS && code == latest.code && code != MPI_SUCCESS) {
        const std::string whole = text("{} [last from Farside: {}]", string, latest.message.data());
        *length = std::min(std::snprintf(string, MPI_MAX_ERROR_STRING, "%s", whole.c_str()),
                           MPI_MAX_ERROR_STRING - 1);
    }
    return result;
}

struct handler_record {
    std::function<void(MPI_Win win, int code)> run;  // Calls the program's function, in its language.
    MPI_Win_errhandler_function* c_function = nullptr;
    // The host counts no references for Farside's windows, nor for the handles that they give out. So those
    // are counted here, and given up before any of the host's.
    int extra_references = 0;
};

struct handler_registry {
    std::mutex lock;
    std::map<MPI_Errhandler, handler_record> records;
};

void record_handler(MPI_Errhandler handle, const handler_record& record) {
    auto& registry = immortal<handler_registry>();
    const std::lock_guard guard{registry.lock};
    registry.records[handle] = record;
}

// Nothing if the handler is not a predefined one.
std::optional<handler_record> predefined_record(MPI_Errhandler handler) {
    if (handler == MPI_ERRORS_RETURN || ends_job(handler)) return handler_record{};
        // MPI::ERRORS_THROW_EXCEPTIONS. MPICH's bindings throw by themselves, once the call has returned.
#if defined(OPEN_MPI)
    if (handler != nullptr && handler == find_predefined("ompi_mpi_errors_throw_exceptions")) {
        const auto thrower = reinterpret_cast<MPI_Win_errhandler_function*>(
            find_in_host("ompi_mpi_cxx_win_throw_excptn_fctn"));
        if (thrower != nullptr) return handler_record{[=](MPI_Win win, int code) { thrower(&win, &code); }};
    }
#elif defined(MPIR_ERRORS_THROW_EXCEPTIONS)
    if (handler == MPIR_ERRORS_THROW_EXCEPTIONS) return handler_record{};
#endif
    return std::nullopt;
}

handler_record add_reference(MPI_Errhandler handler) {
    auto& registry = immortal<handler_registry>();
    const std::lock_guard guard{registry.lock};
    if (!registry.records.contains(handler)) {
        const std::optional<handler_record> predefined = predefined_record(handler);
        if (!predefined) {
            fail(errc::argument,
                 "that is not an error handler for windows. Make one with MPI_Win_create_errhandler.");
        }
        registry.records.emplace(handler, *predefined);
    }
    handler_record& record = registry.records[handler];
    ++record.extra_references;
    return record;
}

int free_handler(MPI_Errhandler* handler) {
    if (handler != nullptr) {
        auto& registry = immortal<handler_registry>();
        const std::lock_guard guard{registry.lock};
        const auto found = registry.records.find(*handler);
        if (found != registry.records.end() && found->second.extra_references > 0) {
            --found->second.extra_references;
            *handler = MPI_ERRHANDLER_NULL;
            return MPI_SUCCESS;
        }
    }
    return call_host<"MPI_Errhandler_free">(handler);
}

// A window holds a reference to its handler, unless that is the default.
void replace_handler(served_window& where, MPI_Errhandler handler) {
    if (handler != MPI_ERRORS_ARE_FATAL) add_reference(handler);
    {
        const std::lock_guard guard{where.lock};
        std::swap(where.errhandler, handler);
    }
    if (handler != MPI_ERRORS_ARE_FATAL) free_handler(&handler);
}

void invoke_handler(served_window& where, int code, const std::string& message) {
    std::unique_lock guard{where.lock};
    MPI_Errhandler handler = where.errhandler;
    const handler_record record = add_reference(handler);
    guard.unlock();
    if (ends_job(handler)) {
        announce_before_abort(message);
        PMPI_Abort(default_communicator(), code);
    }
    free_handler(&handler);
    if (record.run) record.run(where.handle, code);
}

std::string message_for(served_window& where, const char* call, std::string_view cause) {
    return text("{}: {}", subject_for(where, call, naming::if_named), cause);
}

// For an object of the host's, whose handler knows nothing of the message.
template <call_name GetHandler, call_name CallHandler, class Handle>
int raise_in_host(Handle where, const char* call, const error& failure) {
    const std::string message = text("{}: {}", call, failure.what());
    const int code = remember(failure, message);
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    call_host<GetHandler>(where, &handler);
    if (ends_job(handler)) announce_before_abort(message);
    call_host<"MPI_Errhandler_free">(&handler);
    call_host<CallHandler>(where, code);
    return code;
}

int raise_on(MPI_Comm where, const char* call, const error& failure) {
    return raise_in_host<"MPI_Comm_get_errhandler", "MPI_Comm_call_errhandler">(where, call, failure);
}

int create_handler(MPI_Win_errhandler_function* function, MPI_Errhandler* handler) {
    const int result = call_host<"MPI_Win_create_errhandler">(function, handler);
    if (result == MPI_SUCCESS) {
        record_handler(*handler, {[=](MPI_Win win, int code) { function(&win, &code); }, function});
    }
    return result;
}

// An extension of MPICH 5, which its C++ bindings use.
int create_handler_with_state(void (*function)(MPI_Win, int, void*), void* destructor, void* state,
                              MPI_Errhandler* handler) {
    const int result = call_host<"MPIX_Win_create_errhandler_x">(function, destructor, state, handler);
    if (result == MPI_SUCCESS)
        record_handler(*handler, {[=](MPI_Win win, int code) { function(win, code, state); }});
    return result;
}

// Earlier ones make a handler as in C, and then name a proxy that calls it as C++.
template <call_name Name>
void set_handler_proxy(MPI_Errhandler handler,
                       void (*proxy)(int kind, MPI_Win*, int*, MPI_Win_errhandler_function*)) {
    call_private<Name, void>(handler, proxy);
    auto& registry = immortal<handler_registry>();
    const std::lock_guard guard{registry.lock};
    const auto found = registry.records.find(handler);
    if (found == registry.records.end()) return;
    found->second.run = [proxy, function = found->second.c_function](MPI_Win win, int code) {
        constexpr int is_window = 2;
        proxy(is_window, &win, &code, function);
    };
}

// For Open MPI's C++ bindings.
MPI_Errhandler create_cxx_handler(void* function) {
    MPI_Errhandler handler = call_private<"ompi_cxx_errhandler_create_win", MPI_Errhandler>(function);
    record_handler(handler, {[=](MPI_Win win, int code) {
                       call_private<"ompi_mpi_cxx_win_errhandler_invoke", void>(&win, &code, "", function);
                   }});
    return handler;
}

void create_fortran_handler(void (*function)(callback_integer* window, callback_integer* code),
                            fortran_integer* handler, fortran_integer* ierror) {
    fortran_integer result = MPI_SUCCESS;
    call_host<"mpi_win_create_errhandler_", void>(function, handler, &result);
    set_ierror(ierror, result);
    if (result != MPI_SUCCESS) return;
    const auto run = [=](MPI_Win win, int code) {
        callback_integer window{window_handle::to_integer(win)};
        callback_integer fortran_code{code};
        function(&window, &fortran_code);
    };
    record_handler(call_host<"MPI_Errhandler_fromint", MPI_Errhandler>(*handler), {run});
}

int set_handler(MPI_Win win, MPI_Errhandler handler) {
    return serve<"MPI_Win_set_errhandler">(
        win, [&](served_window& where) { replace_handler(where, handler); }, win, handler);
}

int get_handler(MPI_Win win, MPI_Errhandler* handler) {
    const auto body = [&](served_window& where) {
        const std::lock_guard guard{where.lock};
        add_reference(required(handler, "errhandler") = where.errhandler);
    };
    return serve<"MPI_Win_get_errhandler">(win, body, win, handler);
}

// Not within serve(), which would take an exception of the handler's for a failure of the call.
int call_handler(MPI_Win win, int code) {
    constexpr call_name call{"MPI_Win_call_errhandler"};
    served_window* where = find_window(win);
    if (where == nullptr)
        return serve<call>(
            win, [](served_window& /*none*/) {}, win, code);
    invoke_handler(*where, code,
                   message_for(*where, call.text.data(), text("the program raised error {}.", code)));
    return MPI_SUCCESS;
}

}  // namespace

std::string subject_for(served_window& where, const char* call, naming how) {
    const region_set& regions = where.core->regions();
    const std::lock_guard guard{where.lock};
    const std::string window =
        !where.name.empty() ? " on window " + in_quotes(where.name)
        : how == naming::always
            ? text(" on an unnamed window of {} ranks and {} bytes here", regions.size(), where.size)
            : "";
    return text("{} by rank {}{}", call, regions.rank(), window);
}

bool ends_job(MPI_Errhandler handler) {
#ifdef MPI_ERRORS_ABORT
    if (handler == MPI_ERRORS_ABORT) return true;
#else
    static const void* const errors_abort = find_predefined("ompi_mpi_errors_abort");  // Since Open MPI 5.
    if (errors_abort != nullptr && handler == errors_abort) return true;
#endif
    return handler == MPI_ERRORS_ARE_FATAL;
}

int raise_on_window(served_window& where, const char* call) {
    const error failure = current_error();
    const std::string message = message_for(where, call, failure.what());
    const int code = remember(failure, message);
    invoke_handler(where, code, message);
    return code;
}

int raise_on_communicator(MPI_Comm where, const char* call) { return raise_on(where, call, current_error()); }

int raise_freed_window(const char* call) {
    return raise_on(default_communicator(), call,
                    {errc::window, "the window has been freed. Do not keep copies of its handle."});
}

int raise_hosts_window(MPI_Win win, const char* call) {
    if (win == MPI_WIN_NULL) {
        return raise_on(default_communicator(), call, {errc::window, "the window is MPI_WIN_NULL."});
    }
    return raise_in_host<"MPI_Win_get_errhandler", "MPI_Win_call_errhandler">(
        win, call,
        {errc::window,
         "the host MPI serves this window, and has no notifications. Start the program with `farside run`, "
         "which says why if it leaves a window to the host."});
}

void release_errhandler(served_window& dying) { replace_handler(dying, MPI_ERRORS_ARE_FATAL); }

void add_error_calls(entry_points& calls) {
    calls.add("MPI_Win_create_errhandler", create_handler);
    calls.add("MPIX_Win_create_errhandler_x", create_handler_with_state);
    calls.add("MPII_Errhandler_set_cxx", set_handler_proxy<"MPII_Errhandler_set_cxx">);
    calls.add("MPIR_Errhandler_set_cxx", set_handler_proxy<"MPIR_Errhandler_set_cxx">);
    calls.add("ompi_cxx_errhandler_create_win", create_cxx_handler);
    calls.add("mpi_win_create_errhandler_", create_fortran_handler);
    calls.add("MPI_Win_set_errhandler", set_handler);
    calls.add("MPI_Win_get_errhandler", get_handler);
    calls.add("MPI_Win_call_errhandler", call_handler);
    calls.add("MPI_Errhandler_free", free_handler);
    calls.add("MPI_Error_string", error_string);
}

}  // namespace farside::mpi
