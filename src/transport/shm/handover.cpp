#include "transport/shm/handover.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <unordered_map>

#include "base/backoff.hpp"
#include "base/machine.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "transport/shm/arena.hpp"

namespace farside::shm {
namespace {

struct handed_files {
    std::mutex lock;
    std::unordered_map<std::uint64_t, descriptor> by_owner;
};

// Abstract, so that it needs no shared directory and leaves nothing behind.
sockaddr_un socket_address(std::uint64_t name) {
    sockaddr_un made{.sun_family = AF_UNIX};
    text("farside-{:016x}", name).copy(&made.sun_path[1], sizeof made.sun_path - 1);
    return made;
}

struct parcel {
    parcel() = default;
    parcel(const parcel&) = delete;
    parcel& operator=(const parcel&) = delete;
    ~parcel() = default;

    struct {
        std::uint64_t key;
        std::uint64_t sender;
    } label{};
    iovec part{&label, sizeof label};
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control{};
    // With no padding, there is room for one descriptor only.
    msghdr whole{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = CMSG_LEN(sizeof(int))};

    cmsghdr& header() { return *reinterpret_cast<cmsghdr*>(control.data()); }
    std::byte* file() { return &control[CMSG_LEN(0)]; }
};

int own_file() { return arena::instance().view().name().descriptor; }

}  // namespace

handover::handover() : socket_{socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)} {
    const address wanted{arena::instance().view().name().process_id, random_number(), random_number()};
    const sockaddr_un name = socket_address(wanted.socket_name);
    // A pid means nothing to the others. This lock ends with the process, and no child inherits it.
    struct flock sign_of_life {
        .l_type = F_RDLCK
    };
    if (bind(socket_.number(), reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0 &&
        fcntl(own_file(), F_SETLK, &sign_of_life) == 0) {
        own_ = wanted;
    }
}

bool handover::owner_has_ended(int file) {
    struct flock probe {
        .l_type = F_WRLCK
    };
    return fcntl(file, F_GETLK, &probe) == 0 && probe.l_type == F_UNLCK;
}

int handover::file_of(std::uint64_t process_id) {
    auto& [lock, by_owner] = immortal<handed_files>();
    const std::lock_guard guard{lock};
    const auto found = by_owner.find(process_id);
    return found == by_owner.end() ? -1 : found->second.number();
}

// A socket holds few datagrams, so sending and receiving take turns.
void handover::exchange(std::vector<address> neighbours) {
    std::erase_if(neighbours,
                  [&](const address& each) { return each.socket_name == 0 || own_.socket_name == 0; });
    std::vector<address> awaited = neighbours;
    const std::int64_t end = now_ns() + std::chrono::nanoseconds{settings::get().timeout}.count();
    for (backoff pace; !(neighbours.empty() && awaited.empty()) && now_ns() < end; pace.pause()) {
        std::erase_if(neighbours, [&](const address& next) {
            const outcome result = send_to(next);
            if (result == outcome::out_of_reach) {
                std::erase_if(awaited,
                              [&](const address& each) { return each.process_id == next.process_id; });
            }
            return result != outcome::try_again;
        });
        if (receive(awaited)) pace.note_work();
    }
}

handover::outcome handover::send_to(const address& neighbour) const {
    sockaddr_un name = socket_address(neighbour.socket_name);
    parcel out;
    out.label = {neighbour.key, own_.process_id};
    out.whole.msg_name = &name;
    out.whole.msg_namelen = sizeof name;
    out.header() = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    store(out.file(), own_file());
    if (sendmsg(socket_.number(), &out.whole, MSG_NOSIGNAL) >= 0) return outcome::sent;
    return errno == EAGAIN || errno == ETOOMANYREFS || errno == EINTR ? outcome::try_again
                                                                      : outcome::out_of_reach;
}

bool handover::receive(std::vector<address>& awaited) const {
    parcel in;
    if (recvmsg(socket_.number(), &in.whole, MSG_CMSG_CLOEXEC) < 0) return false;
    descriptor file{in.header().cmsg_type == SCM_RIGHTS ? load<int>(in.file()) : -1};
    if (in.label.key != own_.key) return false;
    std::erase_if(awaited, [&](const address& each) { return each.process_id == in.label.sender; });
    auto& [lock, by_owner] = immortal<handed_files>();
    const std::lock_guard guard{lock};
    if (file) by_owner.try_emplace(in.label.sender, std::move(file));
    return true;
}

}  // namespace farside::shm
