#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "agent/requester.hpp"
#include "base/settings.hpp"
#include "engine/route_chooser.hpp"
#include "transport/shm/endpoint.hpp"

namespace farside {

struct bulk_job;

// What processes tell each other when they first meet.
struct introduction {
    std::uint64_t host = 0;   // A hash of the host name and the machine. Zero if the process could not start.
    std::uint64_t stack = 0;  // Equal for those who reach each other over loopback.
    std::uint64_t nonce = 0;  // Drawn for each team.
    shm::address address;
    shm::place job_place = shm::place::nowhere;
    shm::place stripes_place = shm::place::nowhere;
    shm::place cores_place = shm::place::nowhere;  // Of the cpu_set_t that it may run on.
    bool can_fence_host = false;
    bool concurrent = false;
    bool has_rdma = false;
    bool names_rails = false;
    bool keeps_statistics = false;
    transport_choice transports;
    network_kind network_in_use = network_kind::none;
    errc failure = errc::none;  // In its settings.
};

// Another process of this host, or this one. It is kept until it has ended and no team has it.
class peer {
public:
    // Throws if there is no route to it.
    peer(const introduction& who, shm::endpoint& transport, progress& waiting)
        : memory_{transport.memory_of(who.address.name)},
          link_{transport.link_to(who.address)},
          job_{memory_->hold<bulk_job>(who.job_place)},
          progress_{waiting},
          stripes_{memory_->hold<stripe_table>(who.stripes_place)},
          seat_{stripes_->take_seat(shm::arena::instance().view().name())} {}
    peer(const peer&) = delete;
    peer& operator=(const peer&) = delete;
    ~peer() { delete requests_made(); }

    std::uint64_t id() const { return memory_->name().process_id; }
    shm::arena_view& memory() { return *memory_; }
    link& line() { return *link_; }
    bulk_job& job() { return *job_; }
    stripe_table& stripes() { return *stripes_; }
    // Of its memory, where offset 0 has that address there. With no role, this process is never favoured.
    atomic_domain domain(std::uint64_t address, std::optional<stripe_table::role> as = std::nullopt) const {
        return {stripes_.get(), static_cast<std::uint32_t>(address), seat_,
                as ? stripe_table::user_of(seat_, *as) : atomic_domain::never_favoured};
    }

    bool has_been_member() const { return has_been_member_.get(); }
    void note_membership() { has_been_member_.set(true); }

    // One for each kind of work and each factor of eight in size, since those decide which route wins.
    route_chooser& routes_for(action what, std::size_t bytes) {
        const std::size_t kind = what.op > reduction::replace ? 2 : what.writes() ? 1 : 0;
        return routes_[kind][bytes < 128 * kib ? 0 : bytes < mib ? 1 : 2];
    }

    // Null until something has been asked of it. The acquire pairs with the release in connect().
    requester* requests_made() { return requester_.load(std::memory_order_acquire); }
    requester& requests() {
        requester* made = requests_made();
        return made != nullptr ? *made : connect();
    }

private:
    [[gnu::cold, gnu::noinline]] requester& connect() {
        const std::lock_guard guard{connecting_};
        if (requests_made() == nullptr) {
            requester_.store(new requester{*link_, progress_, id()}, std::memory_order_release);
        }
        return *requests_made();
    }

    std::atomic<requester*> requester_{nullptr};
    std::shared_ptr<shm::arena_view> memory_;
    std::unique_ptr<link> link_;
    std::shared_ptr<bulk_job> job_;
    progress& progress_;
    std::shared_ptr<stripe_table> stripes_;
    std::uint32_t seat_;
    relaxed<bool> has_been_member_;
    std::mutex connecting_;
    std::array<std::array<route_chooser, 3>, 3> routes_;
};

}  // namespace farside
