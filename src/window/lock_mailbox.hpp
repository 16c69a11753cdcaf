#pragma once

#include <mutex>
#include <vector>

#include "engine/team.hpp"
#include "window/lock_message.hpp"

namespace farside {

// Sends and receives the lock messages of one window. It exists before the window's regions do, since a rank
// that has finished making the window may ask for a lock at once. Nothing here waits for a peer.
class lock_mailbox {
public:
    // It is called with the guard held.
    class reader {
    public:
        // Returns the answer.
        virtual lock_message read(const lock_message& arrived) = 0;
        // After keep_attending(), at the next tick. `checks_peers` is set now and then in a long run of
        // those.
        virtual void attend(bool checks_peers) = 0;

    protected:
        ~reader() = default;
    };

    explicit lock_mailbox(const team& members);
    lock_mailbox(const lock_mailbox&) = delete;
    lock_mailbox& operator=(const lock_mailbox&) = delete;
    ~lock_mailbox() { close(); }

    // Guards all lock messages of the process, and what their readers keep. Its holder waits for nothing.
    static std::unique_lock<std::mutex> guard();

    // These take the guard. After the second no message is read.
    void open(reader& messages);
    void close();
    void send_delayed();  // For a waiting caller, who is quicker than a tick.

    notice addressed(lock_message message) const;
    // Tells a neighbour, or this rank, to look at its lock or the phase again.
    void nudge(int rank, lock_message::subject of);

    // The rest need the guard.
    std::uint64_t next_sequence() { return ++sequence_; }
    void post(int rank, const lock_message& message);
    void keep_attending();
    // Repeated, it comes true within the time-out if the remote rank is lost.
    bool has_lost(int rank);
    // Reads the answer to what was last posted there, in case the rank cannot send messages of its own.
    void read_last_answer(int rank);

private:
    class post_office;

    requester* try_reach(int rank);  // Null while it is connecting, and throws if it cannot.
    void try_send();
    void hand_to(requester& via, const notice& news);
    void attend();

    const team& members_;
    const std::uint64_t window_;
    bool is_listed_;
    reader* reader_ = nullptr;
    std::uint64_t sequence_ = 0;
    std::vector<lock_message> early_;
    std::vector<std::pair<int, notice>> delayed_;  // Until their ranks are connected.
    std::vector<requester*> unpushed_;             // Those that still have some of them.
    relaxed<bool> has_delayed_;
    bool wants_attention_ = false;
    long_wait pace_;
};

}  // namespace farside
