// Making and freeing windows, and attaching memory.
#include <limits>

#include "mpi/blocking.hpp"
#include "mpi/counted_calls.hpp"
#include "mpi/datatypes.hpp"
#include "mpi/device_memory.hpp"
#include "mpi/entry_points.hpp"
#include "mpi/served_window.hpp"
#include "mpi/world.hpp"

namespace farside::mpi {
namespace {

struct window_order {
    const char* call;
    int flavor;
    void* base;  // For the flavours that allocate, where to store the address.
    MPI_Aint size;
    MPI_Aint disp_unit;
    MPI_Info info;
    MPI_Comm comm;
    MPI_Win* win;

    bool allocates() const { return flavor == MPI_WIN_FLAVOR_ALLOCATE || flavor == MPI_WIN_FLAVOR_SHARED; }
};

region_kind kind_of(int flavor) {
    switch (flavor) {
        case MPI_WIN_FLAVOR_ALLOCATE: return region_kind::allocated;
        case MPI_WIN_FLAVOR_SHARED: return region_kind::contiguous;
        case MPI_WIN_FLAVOR_DYNAMIC: return region_kind::dynamic;
        default: return region_kind::given;
    }
}

void check_memory(const void* base, MPI_Aint size) {
    if (size < 0) fail(errc::size, "the size is {}. It must not be negative.", size);
    // An old idiom exposes the whole address space from MPI_BOTTOM.
    constexpr MPI_Aint whole_address_space = std::numeric_limits<int>::max();
    if (base == nullptr && size > 0 && size < whole_address_space) {
        fail(errc::base, "the base of {} bytes is null. Pass their address.", size);
    }
}

void check_order(const window_order& order) {
    required(order.win, "win");
    if (order.allocates()) required(static_cast<void**>(order.base), "baseptr");
    check_memory(order.base, order.size);
    if (order.disp_unit <= 0) {
        fail(errc::displacement, "the displacement unit is {}. It must be positive.", order.disp_unit);
    }
}

std::string explain(const declined& refusal) {
    switch (refusal.cause) {
        case obstacle::no_network_allowed:
            return "windows that span hosts are left to the host MPI, because FARSIDE_TRANSPORTS lacks tcp, "
                   "verbs and ofi.";
        case obstacle::no_route:
            return "windows whose ranks cannot reach each other are left to the host MPI: " + refusal.details;
        case obstacle::rdma_network:
            return text(
                "windows that span hosts are left to the host MPI, because there is an RDMA network that "
                "Farside cannot use. {} To use TCP all the same, set FARSIDE_TRANSPORTS=shm,tcp.",
                refusal.details.empty() ? "Not all hosts have a device." : refusal.details);
        case obstacle::device_memory:
            return "windows that may hold GPU memory are left to the host MPI. If there is none in windows "
                   "or "
                   "transfers, set FARSIDE_ASSUME_HOST_MEMORY=true.";
        case obstacle::limit:
            return "windows that would pass a limit of the system are left to the host MPI: " +
                   refusal.details;
        case obstacle::after_finalize:
            return "windows of sessions that begin after MPI_Finalize are left to the host MPI.";
        default:
            return text("windows whose ranks cannot map each other's memory are left to the host MPI{}{}",
                        refusal.details.empty() ? "." : ": ", refusal.details);
    }
}

void announce_once(const declined& refusal) {
    static constinit std::atomic<unsigned> announced{0};
    const unsigned bit = 1U << static_cast<unsigned>(refusal.cause);
    if ((announced.fetch_or(bit) & bit) == 0) announce(explain(refusal));
}

struct window_remover {
    void operator()(served_window* dying) const {
        if (dying->handle != MPI_WIN_NULL) {
            served_windows.erase(static_cast<std::uint32_t>(window_handle::index_of(dying->handle)));
        }
        if (dying->wants_polls) --windows_wanting_polls;
        delete dying;
    }
};
using window_owner = std::unique_ptr<served_window, window_remover>;

void make_window(const window_order& order, host_collectives& together) {
    const std::int64_t start_ns = keeps_statistics() ? now_ns() : 0;
    window_owner made{new served_window};
    made->members = party::of(order.comm, together);
    const std::shared_ptr<directory>& members = made->members->members();

    region_request request{.kind = kind_of(order.flavor),
                           .base = order.allocates() ? nullptr : order.base,
                           .size = static_cast<std::uint64_t>(order.size),
                           .unit = static_cast<std::uint64_t>(order.disp_unit)};
    try {
        check_order(order);
        prepare_datatypes();
        made->info.read(order.info, hints::occasion::creation);
        request.alignment = made->info.alignment();
        request.is_strong = asks_for_strong_ordering(order.info).value_or(false);
        request.wants_adapter = asks_for_adapter_atomics(order.info).value_or(false);
        request.may_be_apart = made->info.allows_noncontiguous();
        request.may_hold_device_memory = may_use_device_memory(order.info, order.comm);
        request.label = served_windows.insert(made.get(), "windows");
        made->handle = window_handle::from_index(request.label);
    } catch (const std::exception&) {
        request.failure = current_error();
    }
    const region_set& regions = made->core.emplace(members, std::move(request)).regions();

    made->base = pointer_to(regions.own().memory.base);
    made->size = order.size;
    made->disp_unit = static_cast<int>(order.disp_unit);
    made->flavor = order.flavor;
    made->wants_polls =
        regions.uses_requests() || (regions.size() > 1 && regions.own().size >= least_bulk_to_mapped);
    if (made->wants_polls) ++windows_wanting_polls;
    if (keeps_statistics()) open_account(*made, together, start_ns);
    if (order.allocates()) *static_cast<void**>(order.base) = made->base;
    *order.win = made.release()->handle;
}

// Returns nothing if the window is left to the host, as is a communicator that it will refuse.
std::optional<int> try_to_serve(const window_order& order) {
    int is_inter = 0;
    if (order.comm == MPI_COMM_NULL) return std::nullopt;
    if (const int result = PMPI_Comm_test_inter(order.comm, &is_inter); result != MPI_SUCCESS) return result;
    if (is_inter != 0) return std::nullopt;

    host_collectives together{order.comm};
    try {
        if (has_ended()) throw declined{obstacle::after_finalize};
        note_call(order.call);
        make_window(order, together);
        return MPI_SUCCESS;
    } catch (const declined& refusal) {
        if (together.rank() != refusal.witness) return std::nullopt;
        announce_once(refusal);
        count_declined_window();
        return std::nullopt;
    } catch (const std::exception&) {
        if (order.win != nullptr) *order.win = MPI_WIN_NULL;
        return raise_on_communicator(order.comm, order.call);
    }
}

template <call_name Name, class Unit>
int create(void* base, MPI_Aint size, Unit disp_unit, MPI_Info info, MPI_Comm comm, MPI_Win* win) {
    const auto result =
        try_to_serve({Name.text.data(), MPI_WIN_FLAVOR_CREATE, base, size, disp_unit, info, comm, win});
    return result ? *result : call_host<Name>(base, size, disp_unit, info, comm, win);
}

template <call_name Name, int Flavor, class Unit>
int allocate(MPI_Aint size, Unit disp_unit, MPI_Info info, MPI_Comm comm, void* base, MPI_Win* win) {
    const auto result = try_to_serve({Name.text.data(), Flavor, base, size, disp_unit, info, comm, win});
    return result ? *result : call_host<Name>(size, disp_unit, info, comm, base, win);
}

int create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win* win) {
    const auto result =
        try_to_serve({"MPI_Win_create_dynamic", MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, 0, 1, info, comm, win});
    return result ? *result : call_host<"MPI_Win_create_dynamic">(info, comm, win);
}

int free_window(MPI_Win* win) {
    const auto body = [&](served_window& dying) {
        const bool any_has_attributes = dying.core->synchronize(
            own_failure(dying, [&] { dying.core->check_no_open_epoch(); }), !dying.attributes.empty());
        // The callbacks may free the window's memory, so they wait until no rank can be using it. One that
        // fails keeps the window on every rank, which takes a second round.
        if (any_has_attributes) {
            dying.core->synchronize(own_failure(dying, [&] { delete_attributes(dying); }));
        }
        release_errhandler(dying);
        window_remover{}(&dying);
        *win = MPI_WIN_NULL;
    };
    return serve<"MPI_Win_free">(win != nullptr ? *win : MPI_WIN_NULL, body, win);
}

attachments& attachments_of(served_window& where) {
    attachments* list = where.core->regions().own_attachments();
    if (list == nullptr) {
        fail(errc::flavor, "the window is not dynamic. Make it with MPI_Win_create_dynamic.");
    }
    return *list;
}

int attach(MPI_Win win, void* base, MPI_Aint size) {
    const auto body = [&](served_window& where) {
        attachments& list = attachments_of(where);
        check_memory(base, size);
        for (const std::uint64_t merged : list.attach(address_of(base), static_cast<std::uint64_t>(size))) {
            where.core->regions().end_range(merged);
        }
    };
    return serve<"MPI_Win_attach">(win, body, win, base, size);
}

int detach(MPI_Win win, const void* base) {
    const auto body = [&](served_window& where) {
        if (const auto changed = attachments_of(where).detach(address_of(base))) {
            where.core->regions().end_range(*changed);
        }
    };
    return serve<"MPI_Win_detach">(win, body, win, base);
}

}  // namespace

void add_lifetime_calls(entry_points& calls) {
    calls.add("MPI_Win_create", create<"MPI_Win_create", int>);
    calls.add("MPI_Win_create_c", create<"MPI_Win_create_c", MPI_Aint>);
    calls.add("MPI_Win_allocate", allocate<"MPI_Win_allocate", MPI_WIN_FLAVOR_ALLOCATE, int>);
    calls.add("MPI_Win_allocate_c", allocate<"MPI_Win_allocate_c", MPI_WIN_FLAVOR_ALLOCATE, MPI_Aint>);
    calls.add("MPI_Win_allocate_shared", allocate<"MPI_Win_allocate_shared", MPI_WIN_FLAVOR_SHARED, int>);
    calls.add("MPI_Win_allocate_shared_c",
              allocate<"MPI_Win_allocate_shared_c", MPI_WIN_FLAVOR_SHARED, MPI_Aint>);
    calls.add("MPI_Win_create_dynamic", create_dynamic);
    calls.add("MPI_Win_free", timed<free_window, statistics::wait::lifetime>());
    calls.add("MPI_Win_attach", attach);
    calls.add("MPI_Win_detach", detach);
}

}  // namespace farside::mpi
