#include "bare_tcp.hpp"

#include <mpi.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace bench {
namespace {

struct address {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;

    sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
};

int open_socket(int family) {
    const int opened = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int on = 1;
    const timeval patience{2, 0};
    setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(opened, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(opened, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return opened;
}

// Leaves the address empty if it fails.
int listen_at_own_name(address& bound) {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    addrinfo* found = nullptr;
    if (getaddrinfo(name.data(), nullptr, nullptr, &found) != 0) return -1;
    const int listener = open_socket(found->ai_family);
    if (bind(listener, found->ai_addr, found->ai_addrlen) == 0 && listen(listener, 1) == 0) {
        getsockname(listener, bound.get(), &bound.size);
    }
    freeaddrinfo(found);
    return listener;
}

}  // namespace

bare_tcp::bare_tcp(int rank) {
    address server;
    address client;
    const int listener = rank == 1 ? listen_at_own_name(server) : -1;
    MPI_Bcast(&server, sizeof server, MPI_BYTE, 1, MPI_COMM_WORLD);
    if (rank == 0) {
        socket_ = open_socket(server.storage.ss_family);
        is_connected_ = connect(socket_, server.get(), server.size) == 0 &&
                        getsockname(socket_, client.get(), &client.size) == 0;
    }
    MPI_Bcast(&client, sizeof client, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (address caller; rank == 1) {
        socket_ = accept4(listener, caller.get(), &caller.size, SOCK_CLOEXEC);
        is_connected_ = socket_ >= 0 && std::memcmp(caller.get(), client.get(), caller.size) == 0;
        close(listener);
    }
    MPI_Allreduce(MPI_IN_PLACE, &is_connected_, 1, MPI_C_BOOL, MPI_LAND, MPI_COMM_WORLD);
}

bare_tcp::~bare_tcp() {
    if (socket_ >= 0) close(socket_);
}

void bare_tcp::send(std::uint64_t word) const {
    if (::send(socket_, &word, sizeof word, MSG_NOSIGNAL) != sizeof word) {
        throw std::system_error{errno, std::generic_category(), "send"};
    }
}

std::uint64_t bare_tcp::receive() const {
    std::uint64_t word = 0;
    for (std::size_t have = 0; have < sizeof word;) {
        const ssize_t arrived =
            recv(socket_, reinterpret_cast<char*>(&word) + have, sizeof word - have, MSG_DONTWAIT);
        if (arrived > 0) {
            have += static_cast<std::size_t>(arrived);
        } else if (arrived == 0 || (errno != EAGAIN && errno != EINTR)) {
            throw std::system_error{arrived == 0 ? ECONNRESET : errno, std::generic_category(), "recv"};
        }
    }
    return word;
}

}  // namespace bench
