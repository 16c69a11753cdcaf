// Which of a host's addresses are rails, and which of them may lead to which of a peer's.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "transport/tcp/address.hpp"

namespace farside::tcp {

struct local_address {
    ip_address ip;
    unsigned prefix_bits = 128;  // Of the IPv6 form.
    std::string interface;
    unsigned interface_index = 0;
    bool is_up = true;
    bool is_loopback = false;
    const char* unused_because = nullptr;
};

inline constexpr std::size_t max_doors = 16;

// Where a process listens.
struct door {
    ip_address ip;
    std::uint16_t port = 0;
    std::uint8_t rail = 0;  // Equal for the addresses of one interface.
    bool is_loopback = false;
};

struct route {
    door to;
    const local_address* from = nullptr;  // Null if routers lie between, and the kernel chooses.
};

std::vector<local_address> addresses_of_host();

// Says why some are not to be used, and puts the others first. Throws if a wanted interface has no address.
std::vector<local_address> choose_rails(std::vector<local_address> all,
                                        const std::vector<std::string>& wanted);

// The routes worth trying. Only the answer can tell whether one leads to the peer.
std::vector<route> pair_rails(std::span<const local_address> own, std::span<const door> theirs,
                              bool same_stack);

// Equal for processes that have the same kernel and network namespace.
std::uint64_t network_stack_id();

}  // namespace farside::tcp
