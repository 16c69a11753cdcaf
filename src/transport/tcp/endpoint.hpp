#pragma once

#include <list>
#include <mutex>

#include "base/fence.hpp"
#include "base/settings.hpp"
#include "transport/alarm.hpp"
#include "transport/tcp/reception.hpp"
#include "transport/tcp/session.hpp"

namespace farside::tcp {

// This process on the TCP transport.
class endpoint final : public network_transport {
public:
    // It opens no port yet. Throws if FARSIDE_RAILS names what this host does not have.
    explicit endpoint(const settings& chosen);

    capabilities declared() const override { return tcp::declared; }
    address listen(bool beyond_loopback) override;
    void stop_listening() override;
    std::unique_ptr<connector> dial(const address& packed, std::string peer_name) override;

    bool serve(const request_server& server) override;
    void release_replies() override;
    void sleep() override;
    void wake() override { alarm_.ring(); }
    void let_sleep(std::chrono::nanoseconds time) override { alarm_.snooze(time); }

private:
    bool serve_recent(const request_server& server);
    bool serve_others(const request_server& server);
    bool serve(session& origin, const request_server& server);
    void watch(session& origin, std::uint32_t before, std::uint32_t now);
    void watch_recent(bool is_wanted);
    void make_recent(session& origin);
    std::uint32_t interest_in(const session& recent) const;
    void admit_newcomers();

    const settings& settings_;
    const std::vector<local_address> addresses_;
    const std::uint64_t stack_ = network_stack_id();
    descriptor sessions_ready_;
    // epoll adds a fifth to a round trip. So the sessions used last are polled directly, and are taken out of
    // it while the agent is left asleep.
    static constexpr std::size_t most_recent = 4;
    std::vector<session*> recent_;
    bool watches_recent_ = true;
    std::int64_t next_look_at_others_ns_ = 0;
    relaxed<std::size_t> session_count_;
    bool has_strangers_ = false;  // The sleeping thread's own.

    std::mutex lock_;  // Guards the next four.
    contact own_;
    std::vector<bool> is_tried_;  // For each address.
    reception reception_;
    std::list<session> sessions_;

    alarm alarm_{sessions_ready_, reception_.events()};
};

}  // namespace farside::tcp
