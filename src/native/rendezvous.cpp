#include "native/rendezvous.hpp"

#include <sodium.h>

#include <cerrno>
#include <list>
#include <thread>

#include "native/meeting_point.hpp"
#include "transport/tcp/stream.hpp"

namespace farside::native {
namespace {

using challenge = std::array<unsigned char, 32>;
using proof = std::array<unsigned char, crypto_auth_BYTES>;

enum class verdict : std::uint32_t { none, admitted, wrong_secret, other_size, rank_is_taken };

struct claim {
    challenge asked;
    std::uint32_t rank;
    std::uint32_t size;
};

template <class Statement>
struct proven {
    Statement says;
    proof mac;
};

challenge new_challenge() {
    challenge made;
    randombytes_buf(made.data(), made.size());
    return made;
}

class prover {
public:
    explicit prover(const std::string& secret) {
        if (secret.empty()) {
            fail(errc::argument, "the rendezvous has no secret. Give all ranks the same long, random one.");
        }
        if (sodium_init() < 0) fail(errc::system, "libsodium cannot start.");
        crypto_generichash(key_.data(), key_.size(), reinterpret_cast<const unsigned char*>(secret.data()),
                           secret.size(), nullptr, 0);
    }

    // A claim has no verdict yet, so neither side's proof can serve as the other's.
    proof prove(const challenge& of_first, const claim& of_other, verdict said) const {
        const struct {
            challenge first;
            claim other;
            verdict said;
        } all{of_first, of_other, said};
        proof mac;
        crypto_auth(mac.data(), reinterpret_cast<const unsigned char*>(&all), sizeof all, key_.data());
        return mac;
    }
    bool accepts(const proof& mac, const challenge& of_first, const claim& of_other, verdict said) const {
        return crypto_verify_32(mac.data(), prove(of_first, of_other, said).data()) == 0;
    }

private:
    std::array<unsigned char, crypto_auth_KEYBYTES> key_{};
};

// Rank 0's side.
class host {
public:
    host(const rendezvous& meeting, std::vector<descriptor>& members)
        : meeting_{meeting}, members_{members} {}

    void admit_all() {
        const std::vector<descriptor> doors = point_.listen();
        while (missing_ > 0) {
            std::vector<pollfd> sockets;
            sockets.reserve(doors.size() + visitors_.size());
            for (const descriptor& door : doors) sockets.push_back({door.number(), POLLIN, 0});
            for (const visitor& each : visitors_) sockets.push_back({each.socket.number(), POLLIN, 0});
            if (!await_any(sockets, meeting_.limit) || meeting_.limit.has_passed()) fail_incomplete();
            visitors_.remove_if([&](visitor& each) { return hear(each); });
            for (const descriptor& door : doors) accept_at(door);
        }
    }

private:
    struct visitor {
        descriptor socket;
        challenge asked = new_challenge();
        proven<claim> heard{};
        std::size_t heard_bytes = 0;
    };

    // A rank that is dropped to make room dials again.
    void accept_at(const descriptor& door) {
        constexpr std::size_t most_visitors = 64;
        const standard_streams_guard streams;
        visitor next{
            descriptor{accept4(door.checked_number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)}};
        const bool lacks_descriptors = !next.socket && (errno == EMFILE || errno == ENFILE);
        if (lacks_descriptors && visitors_.empty()) fail_system("accept a rank at the rendezvous");
        if (lacks_descriptors || (next.socket && visitors_.size() == most_visitors)) visitors_.pop_front();
        if (next.socket && write_all(next.socket, next.asked, meeting_.limit)) {
            visitors_.push_back(std::move(next));
        }
    }

    // Returns whether it is done with.
    bool hear(visitor& from) {
        const std::ptrdiff_t arrived =
            tcp::read_some(from.socket, mutable_bytes{from.heard}.subspan(from.heard_bytes));
        if (arrived < 0) return true;
        if ((from.heard_bytes += static_cast<std::size_t>(arrived)) < sizeof from.heard) return false;
        const claim& says = from.heard.says;
        proven<verdict> answer{verdict::wrong_secret, {}};
        if (secret_.accepts(from.heard.mac, from.asked, says, verdict::none)) {
            answer.says = judge(says);
            answer.mac = secret_.prove(from.asked, says, answer.says);
        }
        if (write_all(from.socket, answer, meeting_.limit) && answer.says == verdict::admitted) {
            missing_ -= members_[says.rank] ? 0 : 1;
            members_[says.rank] = std::move(from.socket);
        }
        refusals_ += answer.says == verdict::admitted ? 0 : 1;
        return true;
    }

    verdict judge(const claim& says) const {
        if (says.size != members_.size() || says.rank >= says.size) return verdict::other_size;
        // One that has given up or been restarted may come again.
        pollfd earlier{members_[says.rank].number(), POLLRDHUP, 0};
        return says.rank == 0 || (members_[says.rank] && poll(&earlier, 1, 0) == 0) ? verdict::rank_is_taken
                                                                                    : verdict::admitted;
    }

    [[noreturn]] void fail_incomplete() const {
        const auto first =
            std::find_if(members_.begin() + 1, members_.end(), [](const descriptor& each) { return !each; });
        fail(errc::timeout,
             "{} of {} ranks have not come to {} in time, rank {} among them. {} were refused for their "
             "secret, rank or size. Start them all, or give more time.",
             missing_, members_.size(), point_.name(), first - members_.begin(), refusals_);
    }

    const rendezvous& meeting_;
    const meeting_point point_{meeting_.address};
    const prover secret_{meeting_.secret};
    std::vector<descriptor>& members_;
    std::list<visitor> visitors_;  // The oldest first.
    int missing_ = meeting_.size - 1;
    int refusals_ = 0;
};

descriptor join(const rendezvous& meeting) {
    const meeting_point point{meeting.address};
    const prover secret{meeting.secret};
    std::string setback;
    do {
        descriptor socket = point.connect(meeting.limit);
        setback = socket ? "it does not answer as Farside does" : describe_errno(errno);
        challenge asked{};
        proven<claim> own{{new_challenge(), static_cast<std::uint32_t>(meeting.own),
                           static_cast<std::uint32_t>(meeting.size)},
                          {}};
        proven<verdict> answer{};
        if (!socket || !read_all(socket, asked, meeting.limit) ||
            !(own.mac = secret.prove(asked, own.says, verdict::none),
              write_all(socket, own, meeting.limit)) ||
            !read_all(socket, answer, meeting.limit)) {
            std::this_thread::sleep_for(std::chrono::milliseconds{10});
            continue;
        }
        if (answer.says == verdict::none || !secret.accepts(answer.mac, asked, own.says, answer.says)) {
            fail(errc::access,
                 "whoever listens at {} has another secret. Give all ranks the same, and check the address.",
                 point.name());
        }
        if (answer.says == verdict::other_size) {
            fail(errc::size, "the group at {} does not have {} ranks. Give all the same size.", point.name(),
                 meeting.size);
        }
        if (answer.says == verdict::admitted) return socket;
        fail(errc::rank, "the group at {} has a rank {} already. Give each process its own.", point.name(),
             to_int(meeting.own));
    } while (!meeting.limit.has_passed());
    fail(errc::timeout,
         "cannot reach rank 0 at {} in time: {}. Start it, check the address and the firewall, or give more "
         "time.",
         point.name(), setback);
}

}  // namespace

star::star(const rendezvous& meeting)
    : meeting_{meeting}, sockets_(rank() == 0 ? static_cast<std::size_t>(size()) : 1) {
    if (rank() == 0) {
        host{meeting, sockets_}.admit_all();
    } else {
        sockets_[0] = join(meeting);
    }
}

void star::all_gather(const void* mine, void* all, std::size_t bytes_each) {
    const mutable_bytes gathered{all, bytes_each * static_cast<std::size_t>(size())};
    const auto check = [&](bool has_moved, std::size_t other) {
        if (has_moved) return;
        if (meeting_.limit.has_passed()) {
            fail(errc::timeout, "the group has not formed in time. See rank 0's error, or give more time.");
        }
        fail(errc::network, "rank {} has left the rendezvous before the group was formed. See its error.",
             other);
    };
    if (rank() != 0) {
        return check(write_all(sockets_[0], {mine, bytes_each}, meeting_.limit) &&
                         read_all(sockets_[0], gathered, meeting_.limit),
                     0);
    }
    std::memcpy(all, mine, bytes_each);
    for (std::size_t other = 1; other < sockets_.size(); ++other) {
        check(read_all(sockets_[other], {&gathered[other * bytes_each], bytes_each}, meeting_.limit), other);
    }
    for (std::size_t other = 1; other < sockets_.size(); ++other) {
        check(write_all(sockets_[other], gathered, meeting_.limit), other);
    }
}

}  // namespace farside::native
