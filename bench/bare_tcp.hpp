#pragma once

#include <cstdint>

namespace bench {

// A plain connection between the two ranks, polled at both ends: the floor for any round trip over TCP.
class bare_tcp {
public:
    // Collective. It uses the address that rank 1's host name resolves to.
    explicit bare_tcp(int rank);
    bare_tcp(const bare_tcp&) = delete;
    bare_tcp& operator=(const bare_tcp&) = delete;
    ~bare_tcp();

    bool is_connected() const { return is_connected_; }
    // Both throw if the connection breaks.
    void send(std::uint64_t word) const;
    std::uint64_t receive() const;

private:
    int socket_ = -1;
    bool is_connected_ = false;
};

}  // namespace bench
