// The contract between the agent protocol and whatever moves its bytes. A transport holds no policy.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace farside {

struct capabilities {
    std::string_view name;
    std::size_t max_exchange_bytes = 0;  // A request and its reply together.
    std::size_t max_in_flight = 0;       // Requests whose replies have not been taken.
    bool has_put_and_get = false;        // Their completion is remote.
};

// The origin's end of a connection to one peer. Requests are served in order, and each has one reply of a
// size that the origin states. So a target never waits for space, and floods cannot deadlock.
// put() and get() may be called from any thread; the others by one at a time.
class link {
public:
    enum class sequel : bool { any, after_reply };  // When the next request will be sent.

    virtual ~link() = default;
    virtual capabilities declared() const = 0;

    // Sets up what requests need.
    virtual void connect() = 0;
    // Where to build the next request, in up to max_exchange_bytes. Null until more replies have been taken.
    virtual std::byte* open_request() = 0;
    // Sends the open request, whose size is a multiple of 8.
    virtual void send(std::size_t request_bytes, std::size_t reply_bytes, sequel next) = 0;
    // The oldest reply not yet taken, or null. It stays valid until the next open_request() or send().
    virtual const std::byte* take_reply() = 0;
    // Ends the peer's listener::sleep().
    virtual void wake_peer() = 0;

    // These copy without the peer's help. They return false, having moved nothing, if the system refuses.
    virtual bool put(std::uint64_t remote_address, std::span<const std::byte> data) = 0;
    virtual bool get(std::uint64_t remote_address, std::span<std::byte> data) = 0;
};

// The target's end of all connections.
class listener {
public:
    using handler = void (*)(std::span<const std::byte> request, std::span<std::byte> reply) noexcept;

    virtual ~listener() = default;

    // A hint that any thread may ask for, cheaply.
    virtual bool has_requests() const = 0;
    // Answers a bounded number of requests, and returns whether there were any. One thread at a time.
    virtual bool serve(handler answer) = 0;
    // Returns at wake() or a peer's wake_peer(), also if that came since the last return. One thread only.
    virtual void sleep(std::optional<std::chrono::nanoseconds> limit) = 0;
    virtual void wake() = 0;
};

}  // namespace farside
