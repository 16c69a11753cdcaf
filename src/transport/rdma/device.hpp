// What a plug-in for an RDMA library provides. It has a C++ runtime of its own, so nothing here throws, and
// what it allocates is freed through a virtual destructor. One thread at a time calls an adapter, and what
// that has made. No call waits.
#pragma once

#include <sched.h>

#include "base/settings.hpp"
#include "transport/transport.hpp"

namespace farside::rdma {

using secret_key = std::array<std::uint64_t, 2>;

// In constant time.
constexpr bool are_equal(const secret_key& one, const secret_key& other) {
    return ((one[0] ^ other[0]) | (one[1] ^ other[1])) == 0;
}

inline constexpr std::string_view peer_has_left = "it has closed the connection. See why that process ended";

// Memory that an adapter may use, for as long as the object lives.
class registration {
public:
    virtual ~registration() = default;

    std::uint64_t local_key = 0;
    std::uint64_t credential = 0;
    std::uint64_t start = 0;
};

struct usage {
    rdma_access remote;
    bool takes_results = false;  // Of this process's reads and receives.
};

// A work request, or a place for a message. It stays where it is until it is complete.
struct work {
    enum class verb : std::uint8_t { write, write_with_immediate, read, fetch_add, compare_swap, send };
    static constexpr std::size_t most_at_once = 128;  // On one wire.

    alignas(8) std::array<std::byte, 64> scratch;  // The plug-in's. It has the address of the whole.
    verb what;
    bool wakes;           // The peer's sleeping thread.
    std::uint8_t covers;  // Set by the plug-in: how many just before it are complete with it.
    // An atomic has its result here, and in the next two words its operand and the expected value.
    std::span<std::byte> local;
    std::uint64_t local_key;
    std::uint64_t address;
    std::uint64_t credential;
    std::uint32_t immediate;
    std::uint32_t immediate_label;  // Only for an adapter that cannot tell where an immediate came from.
};

// One end of a connection. Its messages find a place in the order of posting.
class wire {
public:
    virtual ~wire() = default;

    // Takes as many as it has room for, with one doorbell.
    virtual std::size_t post(std::span<work* const> batch) = 0;
    // Of what arrives here, in memory that is enrolled for it.
    virtual bool places_in_order() const { return false; }
    // Makes what is in flight fail, if it can.
    virtual void sever() {}

    std::string failure;  // Empty while it works, or is coming up.
};

class observer {
public:
    virtual void complete(work& done, const char* failure) = 0;
    // An empty one only gives the place back.
    virtual void receive(work& place, std::size_t bytes) = 0;
    // It comes with the label that the wire was answered with, or else with the sender's.
    virtual void take_immediate(std::uint32_t label, bool label_is_senders, std::uint32_t value,
                                std::size_t bytes_written) = 0;
    // Returns whether there are places for the messages of one more connection.
    virtual bool make_room() = 0;

protected:
    ~observer() = default;
};

struct traits {
    rdma_capabilities can;
    std::size_t message_bytes = 0;  // The same for all that have one dialect.
    std::size_t inline_bytes = 0;   // Up to this size, the source of a write needs no registration.
    std::size_t most_receives = 0;
    std::size_t most_unfinished =
        0;  // On all wires. As much again may be flushed from those that have failed.
    bool needs_registration = false;  // For local memory.
    bool needs_receives = false;      // A message that finds no place ends its connection.
    bool reads_alone = false;         // It answers reads while its process is stopped.
    std::uint8_t distance = 0;
};

// A port of a device, or a domain of a provider.
class adapter {
public:
    static constexpr std::size_t most_door_bytes = 88;

    virtual ~adapter() = default;

    // Afterwards peers that have the key can connect. If it returns false, `failure` says why.
    virtual bool open(const secret_key& key) = 0;
    // From then on it touches no memory, and only registrations and wires may still be destroyed.
    virtual void close() = 0;
    // Null, with errno set, if it cannot.
    virtual std::unique_ptr<registration> enrol(std::span<std::byte> memory, usage wanted) = 0;

    // How likely it is to reach a peer's door: zero for not at all, and otherwise the more the likelier.
    virtual int affinity_to(byte_view peers_door) const = 0;
    virtual std::unique_ptr<wire> dial(byte_view peers_door, const secret_key& key, std::uint64_t ticket) = 0;
    // The other end of that, once its first message has come. Null if there is none.
    virtual std::unique_ptr<wire> answer(byte_view peers_door, std::uint64_t ticket, std::uint32_t label) = 0;
    // Those that it has accepted, and that wait for that.
    virtual std::size_t unanswered_wires() const { return 0; }

    virtual bool post_receive(work& place) = 0;
    // Tells of all that has come.
    virtual void poll(observer& told) = 0;
    // Goes on with connections that are being made or have ended. That takes a system call.
    virtual void attend(observer& /*told*/) {}
    // If it returns true, whatever comes after the next poll() makes `arrivals` readable.
    virtual bool prepare_to_sleep() = 0;

    std::string name;
    traits has;
    // These are set by open().
    std::string failure;
    std::vector<std::byte> door;  // Its address. Zeroes may be added at the end.
    int arrivals = -1;            // A descriptor, if it has one.
    int visitors = -1;            // One that calls for attend().
};

// What a plug-in has found on this host.
class survey {
public:
    struct device {
        std::string name;
        std::string kind;
        std::string passed_over_because;  // Empty if it is a rail.
    };

    virtual ~survey() = default;

    std::vector<device> devices;
    std::vector<std::unique_ptr<adapter>> adapters;  // None is open yet.
    std::string dialect;                             // Only processes that have the same can talk.
};

struct survey_order {
    const settings& chosen;
    cpu_set_t cores;
    void (*at_exit)();  // To be called before the library's own destructors.
};

}  // namespace farside::rdma

// Null if it fails.
extern "C" [[gnu::visibility("default")]] farside::rdma::survey* farside_survey(
    const farside::rdma::survey_order& order);
