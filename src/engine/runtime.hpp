#pragma once

#include <sched.h>

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "agent/progress.hpp"
#include "engine/network.hpp"
#include "engine/peer.hpp"

namespace farside {

// What all windows of a process share. It starts with the first, and lasts as long as the process.
class runtime {
public:
    struct options {
        bool concurrent = false;       // Whether several threads may call at once.
        void (*drive_host)() = [] {};  // Called now and then by waiting callers, never by the agent.
        std::string name;              // What errors in other processes call this one.
        void (*report_wait)(const hold_up& cause) = nullptr;  // Of one that outlasts FARSIDE_PATIENCE.
        bool keeps_statistics = false;
    };

    // The first call that succeeds sets the options.
    static runtime& start(const options& chosen);
    static bool started() { return instance_.load(std::memory_order_acquire) != nullptr; }
    // Pairs with the release in start().
    static runtime& get() { return *instance_.load(std::memory_order_acquire); }

    // While there is still only one. The regions that exist must keep to one at a time.
    void expect_concurrent_callers() { callers_are_concurrent.set(self_.concurrent = true); }

    const introduction& self() const { return self_; }
    std::uint64_t id() const { return self_.address.name.process_id; }
    const std::string& name() const { return name_; }
    progress& waiting() { return progress_; }
    bulk_job& job() { return job_; }

    // Throws if there is no route to the process.
    std::shared_ptr<peer> meet(const introduction& who);
    std::shared_ptr<peer> known(std::uint64_t process_id);  // Null if it is not.
    // Both let go of all that is kept for the peers that have ended, unless a team has them.
    void forget_ended_neighbours();
    void forget_ended_remotes();
    // After a team has failed to map all its members. What it has mapped may be room that the program needs.
    void forget_unused_neighbours();
    // Counts a process towards those that compete for this machine's cores.
    void note_cores(std::uint64_t process_id, const cpu_set_t& cores);

    // A process has one network. The first claim starts it, and tells the user of a hostile one if it
    // `speaks`. Throws if it cannot, or has another.
    network& claim_network(network_kind kind, const hostility& hostile, bool speaks);
    // For a group that has found it to be of no use. After the last claim, another kind may be tried.
    void release_network();
    network_kind network_in_use();
    // Only while it is claimed.
    network& beyond_host() { return *network_; }

    // Before and after the last collective call of the job.
    void drain();
    void stop();

private:
    explicit runtime(const options& chosen);

    void count_competitors();

    static inline constinit std::atomic<runtime*> instance_{nullptr};

    shm::endpoint transport_;
    progress progress_;
    bulk_job& job_;
    introduction self_;
    std::mutex peers_lock_;
    std::unordered_map<std::uint64_t, std::shared_ptr<peer>> peers_;
    std::unordered_set<std::uint64_t> on_machine_;
    cpu_set_t cores_of_peers_{};
    std::string name_;
    std::mutex network_lock_;
    std::unique_ptr<network> network_;
    int network_claims_ = 0;
    std::vector<std::unique_ptr<network>> unused_networks_;  // Other threads may still be polling them.
};

}  // namespace farside
