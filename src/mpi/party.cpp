#include "mpi/party.hpp"

#include <unistd.h>

#include <numeric>

#include "mpi/blocking.hpp"
#include "mpi/host.hpp"
#include "mpi/ledger.hpp"
#include "mpi/long_waits.hpp"
#include "mpi/roll_call.hpp"
#include "mpi/world.hpp"

namespace farside::mpi {
namespace {

constinit relaxed<bool> finalizing;
// All of MPI_COMM_WORLD has met, and no rank has threads that could be in a barrier at that moment.
constinit relaxed<bool> world_has_met;

template <class T>
struct communicator_cache {
    static inline constinit std::atomic<int> known_keyval{MPI_KEYVAL_INVALID};

    static int keyval() {
        int known = known_keyval.load();
        if (known != MPI_KEYVAL_INVALID) return known;
        const auto erase = [](MPI_Comm /*comm*/, int /*keyval*/, void* value, void* /*extra*/) -> int {
            delete static_cast<T*>(value);
            return MPI_SUCCESS;
        };
        int made = MPI_KEYVAL_INVALID;
        check_host(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, erase, &made, nullptr),
                   "MPI_Comm_create_keyval");
        if (known_keyval.compare_exchange_strong(known, made)) return made;
        PMPI_Comm_free_keyval(&made);
        return known;
    }
    static T* find(MPI_Comm comm) {
        T* value = nullptr;
        int found = 0;
        PMPI_Comm_get_attr(comm, keyval(), &value, &found);
        return found != 0 ? value : nullptr;
    }
    static T& add(MPI_Comm comm, T value) {
        auto* kept = new T{std::move(value)};
        check_host(PMPI_Comm_set_attr(comm, keyval(), kept), "MPI_Comm_set_attr");
        return *kept;
    }
};

using parties = communicator_cache<std::shared_ptr<party>>;

bool is_within(MPI_Comm part, MPI_Comm whole) {
    std::array<MPI_Group, 3> groups{};
    auto& [of_part, of_whole, outside] = groups;
    int outsiders = 0;
    PMPI_Comm_group(part, &of_part);
    PMPI_Comm_group(whole, &of_whole);
    PMPI_Group_difference(of_part, of_whole, &outside);
    PMPI_Group_size(outside, &outsiders);
    for (MPI_Group& each : groups) PMPI_Group_free(&each);
    return outsiders == 0;
}

bool is_part_of_world(MPI_Comm comm) {
    if (comm == MPI_COMM_WORLD) return true;
    if (const bool* known = communicator_cache<bool>::find(comm)) return *known;
    int is_inter = 0;
    PMPI_Comm_test_inter(comm, &is_inter);
    return communicator_cache<bool>::add(comm, is_inter == 0 && is_within(comm, MPI_COMM_WORLD));
}

}  // namespace

host_collectives::host_collectives(MPI_Comm comm) : comm_{comm} {
    PMPI_Comm_rank(comm, &rank_);
    PMPI_Comm_size(comm, &size_);
}

void host_collectives::all_gather(const void* mine, void* all, std::size_t bytes_each) {
    const auto count = static_cast<int>(bytes_each);
    check_host(PMPI_Allgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, comm_), "MPI_Allgather");
}

std::shared_ptr<party> party::of(MPI_Comm comm, host_collectives& together) {
    if (const auto* known = parties::find(comm)) return *known;
    return parties::add(comm, std::make_shared<party>(comm, together));
}

bool party::all_have_met(MPI_Comm comm) {
    if (world_has_met.get() && (!uses_sessions() || has_world()) && is_part_of_world(comm)) return true;
    const auto* known = parties::find(comm);
    return known != nullptr && (*known)->members_ != nullptr;
}

void party::note_finalizing() { finalizing.set(true); }

void party::forget_host() {
    parties::known_keyval = communicator_cache<bool>::known_keyval = MPI_KEYVAL_INVALID;
    world_has_met.set(false);
    finalizing.set(false);
}

party::party(MPI_Comm comm, host_collectives& together) {
    if (!all_have_met(comm)) call_roll(together);
    int level = MPI_THREAD_MULTIPLE;  // A later session may ask for it.
    if (!uses_sessions()) PMPI_Query_thread(&level);
    try {
        members_ = std::make_shared<directory>(
            together, runtime::options{
                          .concurrent = level == MPI_THREAD_MULTIPLE,
                          .drive_host = drive_host,
                          .name = has_world() ? text("world rank {}", host_collectives{MPI_COMM_WORLD}.rank())
                                              : text("process {}", getpid()),
                          .report_wait = report_long_wait,
                          .keeps_statistics = keeps_statistics()});
    } catch (const declined& refusal) {
        refusal_ = refusal;
        return;
    }
    join_host_progress();
    PMPI_Comm_group(comm, &host_group_);
    if (!members_->members().any_is_concurrent() && is_within(MPI_COMM_WORLD, comm)) world_has_met.set(true);
}

party::~party() {
    if (host_group_ != MPI_GROUP_NULL && !finalizing.get()) PMPI_Group_free(&host_group_);
}

const std::shared_ptr<directory>& party::members() const {
    if (!members_) throw declined{refusal_};
    return members_;
}

MPI_Group party::new_host_group() const {
    MPI_Group copy = MPI_GROUP_NULL;
    check_host(PMPI_Group_union(host_group_, MPI_GROUP_EMPTY, &copy), "MPI_Group_union");
    return copy;
}

std::vector<int> party::translate(MPI_Group subset) const {
    if (subset == MPI_GROUP_NULL) {
        fail(errc::group, "the group is MPI_GROUP_NULL. For no ranks, use MPI_GROUP_EMPTY.");
    }
    int count = 0;
    check_host(PMPI_Group_size(subset, &count), "MPI_Group_size");
    std::vector<int> theirs(static_cast<std::size_t>(count));
    std::iota(theirs.begin(), theirs.end(), 0);
    std::vector<int> ranks(theirs.size(), MPI_UNDEFINED);
    if (count > 0) PMPI_Group_translate_ranks(subset, count, theirs.data(), host_group_, ranks.data());
    if (std::find(ranks.begin(), ranks.end(), MPI_UNDEFINED) != ranks.end()) {
        fail(errc::group, "the group has a process outside the window's. Take it from MPI_Win_get_group.");
    }
    return ranks;
}

}  // namespace farside::mpi
