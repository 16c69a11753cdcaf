#pragma once

#include <unordered_map>

#include "base/locks.hpp"
#include "transport/alarm.hpp"
#include "transport/rdma/session.hpp"

namespace farside::rdma {

// An open adapter and its connections. Whichever thread polls it does so for all of them, and copies what has
// come to where it is wanted, so that no place for a message stays taken. It is its own lock, which
// everything but the first few calls needs.
class port final : observer {
public:
    struct surroundings {
        std::string_view network;
        secret_key key;
        std::chrono::nanoseconds timeout;
        const descriptor& arrivals;  // Both are epoll instances, which the alarm hears.
        const descriptor& visitors;
        alarm& agent;
    };

    // Throws if the adapter cannot be opened.
    port(adapter& device, const surroundings& around);
    port(const port&) = delete;
    port& operator=(const port&) = delete;
    ~port();

    adapter& device() const { return device_; }
    capabilities declared() const;
    std::chrono::nanoseconds timeout() const { return around_.timeout; }
    void lock() { lock_.lock(); }
    bool try_lock() { return lock_.try_lock(); }
    // It wakes the agent for whatever the caller leaves undone.
    void unlock();

    block_pool& blocks() { return blocks_; }
    greeting greeting_for(const channel& way) const;
    channel& dial(byte_view door, const secret_key& key, std::uint64_t ticket);
    // Null once it is over.
    session* find_session(std::uint32_t number);
    // Has its move_on() called after each poll, until that has nothing left.
    void list(channel& waiting) {
        if (!std::exchange(waiting.is_listed, true)) listed_.push_back(&waiting);
    }
    // The agent then looks for connections to free.
    void note_failure() { has_failures_ = true; }

    void poll();
    // Polls, and also goes on with connections that are being made or have ended.
    void attend();
    // Whether a reply or anything else is still on its way out.
    bool is_sending();
    enum class rest : std::uint8_t { none, brief, until_woken };
    // For the agent, which calls the second when it has slept.
    rest prepare_to_sleep();
    void note_awake() { is_unwatched_ = false; }

    void release_receipts();
    void say_farewell();
    void close(std::string_view cause);
    bool is_open() const { return closed_because_.empty(); }

    fifo<session*> ready;  // Those that have something to be served.
    std::size_t unfinished_work = 0;

private:
    void complete(work& done, const char* failure) override;
    void receive(work& place, std::size_t bytes) override;
    void take_immediate(std::uint32_t label, bool label_is_senders, std::uint32_t value,
                        std::size_t bytes_written) override;
    bool make_room() override;

    bool provide_receives(std::size_t wanted);
    void watch(int operation) const;
    channel& add_channel(std::uint32_t number, std::uint64_t ticket, std::unique_ptr<wire> line);
    std::uint32_t new_number();
    void admit(byte_view hello);
    void sweep();

    adapter& device_;
    const surroundings around_;
    spin_lock lock_;
    block_pool blocks_{device_};
    std::vector<std::unique_ptr<work>> receives_;
    std::vector<work*> unposted_receives_;
    std::uint64_t probed_word_ = 0;
    std::unique_ptr<registration> probed_;

    std::unordered_map<std::uint32_t, channel> channels_;
    std::unordered_map<std::uint32_t, session> sessions_;  // By the numbers of their channels.
    std::uint32_t last_number_ = 0;
    std::vector<channel*> listed_;
    std::vector<channel*> being_moved_;
    bool has_failures_ = false;
    // The agent sleeps until something arrives. Set by prepare_to_sleep(), and acted on by unlock().
    bool is_unwatched_ = false;
    std::string closed_because_;
};

}  // namespace farside::rdma
