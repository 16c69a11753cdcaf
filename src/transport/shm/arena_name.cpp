#include "transport/shm/arena_name.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/machine.hpp"
#include "base/text.hpp"
#include "transport/shm/handover.hpp"

namespace farside::shm {
namespace {

// Zero if it is not known.
std::uint64_t own_pid_namespace() {
    struct stat link {};
    return stat("/proc/self/ns/pid", &link) == 0 ? link.st_ino : 0;
}

}  // namespace

arena_name arena_name::make() { return {{random_number(), own_pid_namespace(), getpid()}}; }

std::string arena_name::file_name() const { return text("farside-{:016x}", process_id); }

std::string arena_name::path() const { return text("/proc/{}/fd/{}", pid, descriptor); }

// In another PID namespace the path may lead to a stranger's pipe or device, which must not be opened.
bool arena_name::is_reachable() const {
    std::array<char, 64> target{};
    return readlink(path().c_str(), target.data(), target.size() - 1) >= 0 &&
           std::string_view{target.data()}.starts_with("/memfd:" + file_name());
}

std::optional<std::string> arena_name::loss() const {
    if (!has_ended()) return std::nullopt;
    return text("lost process {} of this host over shm: it has ended. See why it did.", pid);
}

}  // namespace farside::shm

namespace farside {

// A live process may have hidden its descriptors, and a dead one keeps its pid until it is reaped.
bool neighbour_name::has_ended() const {
    if (const auto file = shm::handover::file_of(process_id)) return shm::handover::owner_has_ended(*file);
    if (shm::arena_name{*this}.is_reachable() || pid_namespace == 0 ||
        pid_namespace != shm::own_pid_namespace())
        return false;
    const farside::descriptor process{static_cast<int>(syscall(SYS_pidfd_open, pid, 0))};
    pollfd end{process.number(), POLLIN};
    return process ? poll(&end, 1, 0) == 1 : kill(pid, 0) != 0 && errno == ESRCH;
}

}  // namespace farside
