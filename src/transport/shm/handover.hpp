#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/descriptor.hpp"

namespace farside::shm {

// Passes arenas over a Unix socket, between neighbours that cannot open each other's through /proc: those in
// PID or user namespaces of their own. They must share a network namespace. It costs a descriptor for each
// neighbour.
class handover {
public:
    struct address {
        std::uint64_t process_id = 0;
        std::uint64_t socket_name = 0;  // Anyone can list it. Zero if there is no socket.
        std::uint64_t key = 0;          // Only those who are told the address know it.
    };

    handover();
    const address& own_address() const { return own_; }
    // The neighbours must be in this network namespace, and all must have done this before any goes on. Only
    // then is it sure that their sockets were still theirs. Those that cannot be reached are left out, with
    // no error.
    void connect(const std::vector<address>& neighbours);
    // Repeated, it sends this process's arena to them and receives theirs. Returns whether all that is done.
    bool exchange_some();

    // The file of a process's arena, or null if that has not been handed over.
    static std::shared_ptr<const descriptor> file_of(std::uint64_t process_id);
    static void forget(std::uint64_t process_id);
    static bool owner_has_ended(const descriptor& file);

private:
    struct recipient {
        descriptor socket;
        std::uint64_t key;
    };

    bool is_done_with(const recipient& neighbour) const;
    void receive();

    descriptor socket_;
    address own_;
    std::vector<recipient> unsent_;
    std::vector<std::uint64_t> awaited_;
};

}  // namespace farside::shm
