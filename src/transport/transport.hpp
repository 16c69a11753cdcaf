// The contract between the agent protocol and whatever moves its bytes. A transport holds no policy.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace farside {

using byte_view = std::span<const std::byte>;

struct capabilities {
    static constexpr std::size_t never = ~std::size_t{0};

    std::string_view name;
    std::size_t max_exchange_bytes = 0;  // A request and its reply together.
    std::size_t max_in_flight = 0;       // Requests whose replies have not been taken.
    std::size_t burst_bytes = 0;         // A request of this size costs little more than its bytes do.
    // Bytes at the end of a request or reply that are worth sending from where they lie.
    std::size_t least_tail_bytes = never;
    std::size_t least_lent_bytes =
        never;                     // From this size, they must not change until the reply has been taken.
    bool maps_memory = false;      // The two ends are cores that pass cache lines.
    bool has_put_and_get = false;  // Their completion is remote.
    std::chrono::nanoseconds round_trip{};  // Of this link, if it is known.
};

// The ends of a request, but for its padding, and of its reply, where they lie in the caller's memory.
struct tails {
    byte_view of_request;
    std::span<std::byte> of_reply;
};

// The origin's end of a connection to one peer. Requests are served in order, and each has one reply of a
// size that the origin states. So a target needs only bounded space, and floods cannot deadlock. No call
// waits. put() and get() may be called from any thread; the others by one at a time.
class link {
public:
    // What the origin does after a request.
    enum class sequel : std::uint8_t {
        more_requests,
        awaits_reply,
        leaves,  // The reply may be held back until a later one, or until hurry().
    };

    virtual ~link() = default;
    virtual capabilities declared() const = 0;

    // Sets up what requests need.
    virtual void connect() {}
    // Where to build the next request, in up to max_exchange_bytes. Null until the peer has caught up.
    virtual std::byte* open_request() = 0;
    // Sends the open request, whose size is a multiple of 8. Both sizes include the tails.
    virtual void send(std::size_t request_bytes, std::size_t reply_bytes, sequel next, const tails& ends) = 0;
    // The oldest reply not yet taken, or null. It stays valid until the next call.
    virtual const std::byte* take_reply() = 0;
    virtual void hurry() {}
    // Makes sure that someone at the peer looks at the requests.
    virtual void wake_peer() = 0;
    // Why the peer is out of reach, naming it and the rail, or null. A caller that keeps asking, and taking
    // replies, hears of that within the time-out. From then on requests are dropped.
    virtual const std::string* failure() = 0;

    // These copy without the peer's help. They return false, having moved nothing, if the system refuses.
    virtual bool put(std::uint64_t /*remote_address*/, byte_view /*data*/) { return false; }
    virtual bool get(std::uint64_t /*remote_address*/, std::span<std::byte> /*data*/) { return false; }
};

// Makes a link to one peer on each rail that reaches it. No call waits.
class connector {
public:
    virtual ~connector() = default;

    // Goes on with the attempts, and returns a link that has come up, or null.
    virtual std::unique_ptr<link> take_link() = 0;
    virtual bool is_trying() const = 0;
    // Why the attempts failed, naming the peer and each rail.
    virtual std::string failure() const = 0;
};

// The end of a reply, where it lies in the target's memory.
struct reply_tail {
    byte_view bytes;
    bool may_be_lent = false;  // Otherwise it must be copied before serve() returns.
};

// Answers one request. It returns the end of the reply, if it has left that where it lies.
using request_handler = reply_tail (*)(byte_view request, std::span<std::byte> reply) noexcept;

struct request_server {
    static constexpr std::size_t start_bytes = 32;
    static constexpr std::size_t unplaced_bytes = 8;

    request_handler answer;
    // Given the start of a request, it returns where the bytes that follow may be written, or nothing. It
    // leaves out exactly `unplaced_bytes` at the end.
    std::span<std::byte> (*place)(byte_view start, std::size_t request_bytes) noexcept;
    // Answers such a request. `rest` is that end, or nothing if the place was withdrawn before it was full.
    void (*conclude)(byte_view start, std::optional<byte_view> rest, std::span<std::byte> reply) noexcept;
};

// The target's end of all connections of a transport that is polled in memory.
class listener {
public:
    virtual ~listener() = default;

    // A hint that any thread may ask for, cheaply.
    virtual bool has_requests() const = 0;
    // Answers a bounded number of requests, and returns whether there were any. One thread at a time.
    virtual bool serve(request_handler answer) = 0;
    // Returns at wake() or a peer's wake_peer(), also if that came since the last return. One thread only.
    virtual void sleep(std::optional<std::chrono::nanoseconds> limit) = 0;
    virtual void wake() = 0;
};

// The same for a transport on which each look costs a system call, and a request itself wakes a sleeper.
class network_listener {
public:
    virtual ~network_listener() = default;

    virtual bool serve(const request_server& server) = 0;
    // Sends the replies that are being held back. Not during serve().
    virtual void release_replies() = 0;
    // Returns at wake(), or when there may be requests. Meanwhile it admits new connections, so the one
    // thread that calls it must keep doing so.
    virtual void sleep() = 0;
    virtual void wake() = 0;
    // For that long from now, requests do not end a sleep. It wakes nobody, and any thread may call it.
    virtual void let_sleep(std::chrono::nanoseconds time) = 0;
};

}  // namespace farside
