#include "engine/runtime.hpp"

#include <functional>

#include "base/machine.hpp"
#include "engine/bulk.hpp"
#include "transport/tcp/rails.hpp"

namespace farside {
namespace {

template <class T>
T& allocate_for_good() {
    return *reinterpret_cast<T*>(shm::arena::instance().allocate(sizeof(T)).release());
}

progress::hooks hooks_for(const runtime::options& chosen) {
    progress::hooks made{
        .assist = assist_with_bulk, .drive_host = chosen.drive_host, .report = chosen.report_wait};
    if (const auto& patience = settings::get().patience; patience && made.report != nullptr) {
        made.patience = *patience;
    }
    return made;
}

}  // namespace

runtime& runtime::start(const options& chosen) {
    static runtime* const only = [&] {
        callers_are_concurrent.set(chosen.concurrent);
        auto* made = new runtime{chosen};
        instance_.store(made, std::memory_order_release);
        return made;
    }();
    return *only;
}

runtime::runtime(const options& chosen)
    : progress_{transport_, hooks_for(chosen)}, job_{allocate_for_good<bulk_job>()}, name_{chosen.name} {
    auto& cores = allocate_for_good<cpu_set_t>() = allowed_cores();
    const auto& stripes = allocate_for_good<stripe_table>();
    shm::arena& memory = shm::arena::instance();
    self_ = {.host = std::hash<std::string>{}(host_name()) ^ machine_id(),
             .stack = tcp::network_stack_id(),
             .address = transport_.own_address(),
             .job_place = memory.locate(&job_, sizeof job_),
             .stripes_place = memory.locate(&stripes, sizeof stripes),
             .cores_place = memory.locate(&cores, sizeof cores),
             .can_fence_host = heavy_fence_available(fence_scope::host),
             .concurrent = chosen.concurrent,
             .has_rdma = !active_rdma_device().empty(),
             .names_rails = !settings::get().rails.empty(),
             .keeps_statistics = chosen.keeps_statistics,
             .transports = settings::get().transports};
}

std::shared_ptr<peer> runtime::meet(const introduction& who) {
    const std::uint64_t process_id = who.address.name.process_id;
    std::unique_lock guard{peers_lock_};
    auto found = peers_.find(process_id);
    if (found == peers_.end()) {
        found = peers_.emplace(process_id, std::make_shared<peer>(who, transport_, progress_)).first;
    }
    std::shared_ptr<peer> met = found->second;
    guard.unlock();
    note_cores(process_id, *met->memory().hold<cpu_set_t>(who.cores_place));
    return met;
}

std::shared_ptr<peer> runtime::known(std::uint64_t process_id) {
    const std::lock_guard guard{peers_lock_};
    const auto found = peers_.find(process_id);
    return found == peers_.end() ? nullptr : found->second;
}

void runtime::forget_ended_neighbours() {
    std::vector<std::shared_ptr<peer>> ended;
    std::unique_lock guard{peers_lock_};
    for (auto each = peers_.begin(); each != peers_.end();) {
        if (each->second.use_count() > 1 || !each->second->memory().name().has_ended()) {
            ++each;
            continue;
        }
        on_machine_.erase(each->first);
        ended.push_back(std::move(peers_.extract(each++).mapped()));
    }
    if (ended.empty()) return;
    count_competitors();
    // Afterwards this process may have no way to tell that they have ended.
    for (const auto& [process_id, alive] : peers_) {
        for (const auto& each : ended) alive->stripes().vacate_seat_of(each->id());
    }
    guard.unlock();
    for (std::shared_ptr<peer>& each : ended) {
        const std::uint64_t process_id = each->id();
        each.reset();  // First, since its link frees the ring only while it can tell of the end.
        cancel_bulk_from(process_id);
        progress_.between_requests([&] { transport_.dismiss(process_id); });
        transport_.forget_memory_of(process_id);
    }
}

// One that has been in a team may have a ring or a seat here, and so must stay until its end is noticed.
void runtime::forget_unused_neighbours() {
    const std::lock_guard guard{peers_lock_};
    std::erase_if(peers_, [&](const auto& entry) {
        const auto& [process_id, each] = entry;
        if (each.use_count() > 1 || each->has_been_member()) return false;
        each->stripes().vacate_seat_of(id());
        transport_.forget_memory_of(process_id);
        return true;
    });
}

void runtime::forget_ended_remotes() {
    const std::lock_guard guard{network_lock_};
    if (network_) network_->forget_ended();
}

void runtime::note_cores(std::uint64_t process_id, const cpu_set_t& cores) {
    const std::lock_guard guard{peers_lock_};
    on_machine_.insert(process_id);
    CPU_OR(&cores_of_peers_, &cores_of_peers_, &cores);
    count_competitors();
}

void runtime::count_competitors() {
    const auto ranks = static_cast<int>(on_machine_.size());
    const int core_count = std::max(CPU_COUNT(&cores_of_peers_), 1);
    host_is_crowded.set(ranks > core_count);
    progress_.note_ranks_per_core(ranks / core_count);
}

network& runtime::claim_network(network_kind kind, const hostility& hostile, bool speaks) {
    const std::lock_guard guard{network_lock_};
    if (network_ && network_->kind() != kind) {
        fail(errc::network,
             "{} uses {} with other ranks already, and so cannot use {}. Name one in FARSIDE_TRANSPORTS.",
             name_, name_of(network_->kind()), name_of(kind));
    }
    if (network_) return ++network_claims_, *network_;
    const standard_streams_guard streams;
    network_ = std::make_unique<network>(kind, network::make_transport(kind, hostile), progress_, name_);
    network_claims_ = 1;
    if (hostile.is_on && speaks) {
        announce(text("the network is hostile. To repeat its choices, set FARSIDE_HOSTILE={}",
                      hostile.to_string()));
    }
    return *network_;
}

void runtime::release_network() {
    const std::lock_guard guard{network_lock_};
    if (--network_claims_ > 0) return;
    progress_.stop_serving_network();
    network_->stop_listening();
    unused_networks_.push_back(std::move(network_));
}

network_kind runtime::network_in_use() {
    const std::lock_guard guard{network_lock_};
    return network_ ? network_->kind() : network_kind::none;
}

void runtime::drain() {
    if (network_) network_->drain();
}

void runtime::stop() {
    progress_.stop_agents();
    if (network_) network_->stop_listening();
}

}  // namespace farside
