#include "mpi/ledger.hpp"

#include "mpi/datatypes.hpp"
#include "mpi/world.hpp"

namespace farside::mpi {
namespace {

using statistics::window_id;

struct ledger {
    spin_lock lock;  // Also guards the accounts.
    statistics::job_record own;
    std::int64_t first_window_ns = 0;
    std::uint32_t windows_led = 0;
};

statistics::flavor flavor_of(const served_window& window) {
    switch (window.flavor) {
        case MPI_WIN_FLAVOR_ALLOCATE: return statistics::flavor::allocated;
        case MPI_WIN_FLAVOR_SHARED: return statistics::flavor::shared;
        case MPI_WIN_FLAVOR_DYNAMIC: return statistics::flavor::dynamic;
        default: return statistics::flavor::created;
    }
}

statistics::kind kind_of(const operation& asked) {
    if (asked.code == opcode::put) return statistics::kind::put;
    if (asked.code == opcode::get) return statistics::kind::get;
    return asked.needs_predefined_type ? statistics::kind::atomic : statistics::kind::accumulate;
}

statistics::path path_to(const target& to, std::uint64_t offset) {
    if (to.is_remote()) return statistics::path::network;
    return to.is_self || to.has_mapped(offset) ? statistics::path::mapped : statistics::path::owner;
}

window_id next_id(statistics::flavor made_as) {
    auto& books = immortal<ledger>();
    const int world_rank = has_world() ? host_collectives{MPI_COMM_WORLD}.rank() : 0;
    const std::lock_guard guard{books.lock};
    const bool is_pooled = books.windows_led == window_id::most_apart;
    return {world_rank, runtime::get().id(),
            is_pooled ? window_id::most_apart + static_cast<std::uint32_t>(made_as) : books.windows_led++};
}

std::uint64_t ns_since(std::int64_t start_ns) { return static_cast<std::uint64_t>(now_ns() - start_ns); }

}  // namespace

// It reads the settings apart, since the program may yet change the others before its first window.
bool keeps_statistics() {
    static const bool keeps = [] {
        try {
            return settings::read().keeps_statistics;
        } catch (const error&) {
            return false;  // The first window reports it.
        }
    }();
    return keeps;
}

void open_account(served_window& made, collectives& together, std::int64_t start_ns) {
    const bool leads = together.rank() == 0;
    statistics::window_record fresh{
        .id = together.gather(leads ? next_id(flavor_of(made)) : window_id{}).front(),
        .transports = statistics::fixed_text<32>{made.core->regions().transport_names()},
        .made_as = flavor_of(made),
        .ranks = static_cast<std::uint32_t>(together.size()),
        .windows = leads ? 1U : 0U};
    at(fresh.waits, statistics::wait::lifetime) = {1, 0, ns_since(start_ns)};
    auto& books = immortal<ledger>();
    const std::lock_guard guard{books.lock};
    if (books.first_window_ns == 0) books.first_window_ns = start_ns;
    books.own.add(fresh);
    made.account = &books.own.windows.at(fresh.id);
}

void name_account(served_window& where, std::string_view name) {
    if (where.account == nullptr) return;
    const std::lock_guard guard{immortal<ledger>().lock};
    if (!where.account->id.is_pooled()) where.account->name = statistics::fixed_text<256>{name};
}

void count_declined_window() {
    auto& books = immortal<ledger>();
    const std::lock_guard guard{books.lock};
    ++books.own.totals.declined_windows;
}

void count_transfer(MPI_Win win, const operation& asked, std::int64_t start_ns) try {
    const std::uint64_t ns = ns_since(start_ns);
    served_window* where = find_window(win);
    if (where == nullptr || asked.rank == MPI_PROC_NULL) return;
    const auto extent_of = [](MPI_Count count, MPI_Datatype type) {
        type_lease lease;
        return describe(count, type, holes::skip, lease).form.extent;
    };
    const footprint theirs = extent_of(asked.count, asked.type);
    // The target may have room for more than is sent.
    const std::uint64_t bytes =
        action{asked.code}.fetches() ? theirs.bytes : extent_of(asked.source.count, asked.source.type).bytes;
    const target& to = where->core->regions()[asked.rank];
    const std::uint64_t offset =
        static_cast<std::uint64_t>(asked.displacement) * to.unit() + static_cast<std::uint64_t>(theirs.low);
    const statistics::path way = path_to(to, bytes == 0 ? 0 : offset);
    const std::lock_guard guard{immortal<ledger>().lock};
    where->account->count(kind_of(asked), way, {1, bytes, ns});
} catch (const error&) {
    // The call has succeeded, and counting it must not change that.
}

void count_wait(statistics::window_record& account, statistics::wait cause, std::int64_t start_ns) {
    const std::uint64_t ns = ns_since(start_ns);
    const std::lock_guard guard{immortal<ledger>().lock};
    at(account.waits, cause) += {1, 0, ns};
}

statistics::job_record own_statistics() {
    auto& books = immortal<ledger>();
    std::unique_lock guard{books.lock};
    statistics::job_record own = books.own;
    own.add(statistics::job_totals{.ranks = 1,
                                   .ns = books.first_window_ns == 0 ? 0 : ns_since(books.first_window_ns)});
    guard.unlock();
    if (!runtime::started() || runtime::get().network_in_use() == network_kind::none) return own;
    for (const auto& peer : runtime::get().beyond_host().connected_peers()) {
        for (const auto& each : peer->rails().all()) {
            own.add(statistics::rail_record{statistics::fixed_text<64>{each->line->rail_name()},
                                            each->requests.requests_answered(), each->striped_bytes.get()});
        }
    }
    return own;
}

}  // namespace farside::mpi
