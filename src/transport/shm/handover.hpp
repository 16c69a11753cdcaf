#pragma once

#include <cstdint>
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
    // All the neighbours call it at once. Those that cannot be reached are left out, with no error.
    void exchange(std::vector<address> neighbours);

    // The file of a process's arena, or a negative number if that has not been handed over.
    static int file_of(std::uint64_t process_id);
    static bool owner_has_ended(int file);

private:
    enum class outcome { sent, try_again, out_of_reach };
    outcome send_to(const address& neighbour) const;
    bool receive(std::vector<address>& awaited) const;

    descriptor socket_;
    address own_;
};

}  // namespace farside::shm
