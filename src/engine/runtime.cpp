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
    shm::arena& memory = shm::arena::instance();
    self_ = {.host = std::hash<std::string>{}(host_name()) ^ machine_id(),
             .stack = tcp::network_stack_id(),
             .address = transport_.own_address(),
             .job_place = memory.locate(&job_, sizeof job_),
             .cores_place = memory.locate(&cores, sizeof cores),
             .can_fence_host = heavy_fence_available(fence_scope::host),
             .concurrent = chosen.concurrent,
             .has_rdma = !active_rdma_device().empty(),
             .names_rails = !settings::get().rails.empty(),
             .keeps_statistics = chosen.keeps_statistics,
             .transports = settings::get().transports};
}

peer& runtime::meet(const introduction& who) {
    std::unique_lock guard{peers_lock_};
    peer& met = peers_.try_emplace(who.address.name.process_id, who, transport_, progress_).first->second;
    guard.unlock();
    note_cores(who.address.name.process_id, *met.memory().resolve<cpu_set_t>(who.cores_place));
    return met;
}

void runtime::note_cores(std::uint64_t process_id, const cpu_set_t& cores) {
    const std::lock_guard guard{peers_lock_};
    on_machine_.insert(process_id);
    CPU_OR(&cores_of_peers_, &cores_of_peers_, &cores);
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

peer& runtime::known(std::uint64_t process_id) {
    const std::lock_guard guard{peers_lock_};
    return peers_.at(process_id);
}

}  // namespace farside
