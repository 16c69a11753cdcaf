#include "transport/shm/handover.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <unordered_map>

#include "base/machine.hpp"
#include "base/text.hpp"
#include "transport/shm/arena.hpp"

namespace farside::shm {
namespace {

struct handed_files {
    std::mutex lock;
    std::unordered_map<std::uint64_t, std::shared_ptr<const descriptor>> by_owner;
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

descriptor open_socket() {
    const standard_streams_guard streams;
    return descriptor{socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
}

int own_file() { return arena::instance().file().checked_number(); }

}  // namespace

handover::handover() : socket_{open_socket()} {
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

bool handover::owner_has_ended(const descriptor& file) {
    struct flock probe {
        .l_type = F_WRLCK
    };
    return fcntl(file.checked_number(), F_GETLK, &probe) == 0 && probe.l_type == F_UNLCK;
}

std::shared_ptr<const descriptor> handover::file_of(std::uint64_t process_id) {
    auto& [lock, by_owner] = immortal<handed_files>();
    const std::lock_guard guard{lock};
    const auto found = by_owner.find(process_id);
    return found == by_owner.end() ? nullptr : found->second;
}

void handover::forget(std::uint64_t process_id) {
    auto& [lock, by_owner] = immortal<handed_files>();
    const std::lock_guard guard{lock};
    by_owner.erase(process_id);
}

void handover::connect(const std::vector<address>& neighbours) {
    for (const address& each : neighbours) {
        const sockaddr_un name = socket_address(each.socket_name);
        descriptor line = open_socket();
        if (own_.socket_name == 0 || each.socket_name == 0 ||
            ::connect(line.number(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) {
            continue;
        }
        unsent_.push_back({std::move(line), each.key});
        awaited_.push_back(each.process_id);
    }
}

// A socket holds few datagrams, so sending and receiving take turns.
bool handover::exchange_some() {
    std::erase_if(unsent_, [&](const recipient& each) { return is_done_with(each); });
    receive();
    return unsent_.empty() && awaited_.empty();
}

bool handover::is_done_with(const recipient& neighbour) const {
    parcel out;
    out.label = {neighbour.key, own_.process_id};
    out.header() = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    store(out.file(), own_file());
    return sendmsg(neighbour.socket.checked_number(), &out.whole, MSG_NOSIGNAL) >= 0 ||
           (errno != EAGAIN && errno != ETOOMANYREFS && errno != EINTR);
}

void handover::receive() {
    const standard_streams_guard streams;
    parcel in;
    if (recvmsg(socket_.checked_number(), &in.whole, MSG_CMSG_CLOEXEC) < 0) return;
    descriptor file{in.header().cmsg_type == SCM_RIGHTS ? load<int>(in.file()) : -1};
    if (in.label.key != own_.key) return;
    std::erase(awaited_, in.label.sender);
    auto& [lock, by_owner] = immortal<handed_files>();
    const std::lock_guard guard{lock};
    if (file) by_owner.try_emplace(in.label.sender, std::make_shared<const descriptor>(std::move(file)));
}

}  // namespace farside::shm
