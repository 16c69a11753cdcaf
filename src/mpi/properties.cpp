// A window's group, info and name, its handle as an integer, and the memory that it shares.
#include <cstring>

#include "mpi/conversions.hpp"
#include "mpi/entry_points.hpp"
#include "mpi/ledger.hpp"
#include "mpi/served_window.hpp"

namespace farside::mpi {
namespace {

int get_group(MPI_Win win, MPI_Group* group) {
    const auto body = [&](served_window& where) {
        MPI_Group& answer = required(group, "group");
        answer = where.members->new_host_group();
    };
    return serve<"MPI_Win_get_group">(win, body, win, group);
}

int set_info(MPI_Win win, MPI_Info info) {
    const auto body = [&](served_window& where) {
        if (asks_for_strong_ordering(info).value_or(false) && !where.core->is_strong()) {
            fail(errc::argument,
                 "the window has relaxed ordering for good. Set farside_strong_ordering when it is made.");
        }
        if (asks_for_adapter_atomics(info) == !where.core->regions().wants_adapter()) {
            fail(errc::argument, "the window's atomics cannot move. Set farside_atomics when it is made.");
        }
        const std::lock_guard guard{where.lock};
        where.info.read(info, hints::occasion::later);
    };
    return serve<"MPI_Win_set_info">(win, body, win, info);
}

int get_info(MPI_Win win, MPI_Info* info) {
    const auto body = [&](served_window& where) {
        MPI_Info& answer = required(info, "info_used");
        const std::lock_guard guard{where.lock};
        answer = where.info.to_info(where.core->regions().transport_names(), where.core->is_strong(),
                                    where.core->regions().wants_adapter());
    };
    return serve<"MPI_Win_get_info">(win, body, win, info);
}

int set_name(MPI_Win win, const char* name) {
    const auto body = [&](served_window& where) {
        std::string kept{&required(name, "win_name"), strnlen(name, MPI_MAX_OBJECT_NAME - 1)};
        kept.erase(kept.find_last_not_of(' ') + 1);
        name_account(where, kept);
        const std::lock_guard guard{where.lock};
        where.name = std::move(kept);
    };
    return serve<"MPI_Win_set_name">(win, body, win, name);
}

int get_name(MPI_Win win, char* name, int* length) {
    const auto body = [&](served_window& where) {
        const std::lock_guard guard{where.lock};
        required(length, "resultlen") = static_cast<int>(where.name.size());
        std::memcpy(&required(name, "win_name"), where.name.c_str(), where.name.size() + 1);
    };
    return serve<"MPI_Win_get_name">(win, body, win, name, length);
}

int lowest_mapped_rank(const region_set& regions) {
    for (int rank = 0; rank < regions.size(); ++rank) {
        if (regions[rank].mapped_size > 0) return rank;
    }
    return 0;
}

template <call_name Name, class Unit>
int shared_query(MPI_Win win, int rank, MPI_Aint* size, Unit* disp_unit, void** base) {
    const auto body = [&](served_window& where) {
        if (where.flavor == MPI_WIN_FLAVOR_DYNAMIC) {
            fail(errc::flavor, "a dynamic window has no memory to share. Use MPI_Win_allocate_shared.");
        }
        region_set& regions = where.core->regions();
        const int chosen = rank == MPI_PROC_NULL ? lowest_mapped_rank(regions) : rank;
        where.core->check_rank(chosen);
        const target& theirs = regions[chosen];
        // An empty segment keeps its place among contiguous ones.
        const std::lock_guard guard{where.lock};
        const bool has_address = theirs.mapped_size > 0 || (where.flavor == MPI_WIN_FLAVOR_SHARED &&
                                                            !where.info.allows_noncontiguous());
        regions.show(chosen);
        required(size, "size") = static_cast<MPI_Aint>(theirs.mapped_size);
        required(disp_unit, "disp_unit") = static_cast<Unit>(regions.unit_of(chosen));
        required(base, "baseptr") = has_address ? pointer_to(theirs.memory.base) : nullptr;
    };
    if (disp_unit != nullptr) *disp_unit = 0;  // A host without large counts writes only the low half.
    return serve<Name>(win, body, win, rank, size, disp_unit, base);
}

}  // namespace

void add_property_calls(entry_points& calls) {
    calls.add("MPI_Win_get_group", get_group);
    calls.add("MPI_Win_set_info", set_info);
    calls.add("MPI_Win_get_info", get_info);
    calls.add("MPI_Win_set_name", set_name);
    calls.add("MPI_Win_get_name", get_name);
    calls.add("MPI_Win_shared_query", shared_query<"MPI_Win_shared_query", int>);
    calls.add("MPI_Win_shared_query_c", shared_query<"MPI_Win_shared_query_c", MPI_Aint>);
    calls.add("MPI_Win_c2f", handle_to_integer<"MPI_Win_c2f", window_handle, MPI_Win>);
    calls.add("MPI_Win_toint", handle_to_integer<"MPI_Win_toint", window_handle, MPI_Win>);
    calls.add("MPI_Win_f2c", handle_from_integer<"MPI_Win_f2c", window_handle, MPI_Win>);
    calls.add("MPI_Win_fromint", handle_from_integer<"MPI_Win_fromint", window_handle, MPI_Win>);
}

}  // namespace farside::mpi
