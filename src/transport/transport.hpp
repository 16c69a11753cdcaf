// The contract between the agent protocol and whatever moves its bytes. A transport holds no policy.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace farside {

using byte_view = std::span<const std::byte>;

// What a network's adapters do by themselves, and what they promise of it. Unless stated here, nothing on a
// link has an order but its requests and immediates, which the target handles in the order of posting.
struct rdma_capabilities {
    bool has_write = false;
    bool has_read = false;
    bool has_atomics = false;
    bool has_immediates = false;  // One is handled after the data of its own write.

    // A write that is complete is in the target's memory, unless it has an immediate.
    bool completion_is_remote = false;
    bool places_in_order = false;       // The bytes of one undivided write.
    bool reads_follow_writes = false;   // Once a read is complete, earlier writes are in the target's memory.
    bool sends_follow_writes = false;   // The same once a request or an immediate is handled.
    bool atomics_are_coherent = false;  // With the CPU's atomic instructions, and with other adapters.
    bool immediates_tell_size = false;  // The target learns how many bytes came with one.
    bool immediates_need_data = false;
    bool recalls_keys = false;  // See network_transport::recall().
    std::size_t max_transfer_bytes = 0;
    std::size_t max_undivided_bytes = 0;  // A larger write may be carried as several.

    // A write whose landing could never be known is of no use.
    constexpr bool can_put() const { return has_write && (completion_is_remote || sends_follow_writes); }
};

// A process never gives out the same twice.
enum class memory_key : std::uint64_t { none };

// Enrolled memory, as an origin names it.
struct remote_memory {
    memory_key key{};
    std::uint64_t credential = 0;  // The adapter's own key, which it may use again.
    std::uint64_t start = 0;       // What the adapter calls the first byte.

    remote_memory after(std::uint64_t bytes) const { return {key, credential, start + bytes}; }
};

// A work request. Its local memory belongs to the link until it is complete.
struct rdma_operation {
    enum class verb : std::uint8_t { write, write_with_immediate, read, fetch_add, compare_swap };

    verb what = verb::write;
    std::uint32_t immediate = 0;
    remote_memory there;
    std::span<std::byte> local;  // For an atomic, the aligned word that gets the old value.
    std::uint64_t operand = 0;
    std::uint64_t expected = 0;
    std::uint64_t label = 0;
};

struct rdma_completion {
    std::uint64_t label;
    bool is_refused;  // The key is not, or no longer, good for it. The link stays usable.
};

struct capabilities {
    static constexpr std::size_t never = ~std::size_t{0};

    std::string_view name;
    std::size_t max_exchange_bytes = 0;  // A request and its reply together.
    std::size_t max_in_flight = 0;       // Requests whose replies have not been taken.
    std::size_t burst_bytes = 0;         // A request of this size costs little more than its bytes do.
    // Bytes at the end of a request or reply that are worth sending from where they lie.
    std::size_t least_tail_bytes = never;
    // From this size, they must not change until the reply has been taken, or has_freed_sources() says so.
    std::size_t least_lent_bytes = never;
    bool frees_sources_early = false;
    bool maps_memory = false;               // The two ends are cores that pass cache lines.
    bool has_put_and_get = false;           // Their completion is remote.
    bool needs_pushing = false;             // What has been sent may stay here until push().
    std::chrono::nanoseconds round_trip{};  // Of this link, if it is known.
    rdma_capabilities rdma;
    std::uint8_t peer_adapter = 0;  // The one at which this link ends, as the peer numbers them.
    std::uint8_t distance = 0;      // Of its adapters from the two processes. Zero is the nearest.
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
    // The interface or device that it leaves by.
    virtual std::string rail_name() const { return std::string{declared().name}; }

    // Sets up what requests need.
    virtual void connect() {}
    // Where to build the next request, in up to max_exchange_bytes. Null until the peer has caught up.
    virtual std::byte* open_request() = 0;
    // Sends the open request, whose size is a multiple of 8. Both sizes include the tails.
    virtual void send(std::size_t request_bytes, std::size_t reply_bytes, sequel next, const tails& ends) = 0;
    // The oldest reply not yet taken, or null. It stays valid until the next call.
    virtual const std::byte* take_reply() = 0;
    // The origin is waiting for what it has sent or posted.
    virtual void hurry() {}
    // Whether it is done with what the first so many requests have lent it. Repeated, it comes true.
    virtual bool has_freed_sources(std::uint64_t /*requests*/) { return false; }
    // Returns whether all of that has left, and will arrive with no further call, or is held up by the peer.
    virtual bool push() { return true; }
    // Makes sure that someone at the peer looks at the requests.
    virtual void wake_peer() = 0;
    // Why the peer is out of reach, naming it and the rail, or null. A caller that keeps asking, and taking
    // replies, hears of that within the time-out. From then on requests are dropped.
    virtual const std::string* failure() = 0;

    // Returns false if it has to be tried again. Completions come in any order.
    virtual bool post(const rdma_operation& /*work*/) { return false; }
    // What has been posted may stay here until this, or the next send(), so that it leaves together.
    virtual void ring_doorbell() {}
    virtual std::optional<rdma_completion> take_completion() { return std::nullopt; }
    // A key that must not be posted again. Until it has been taken, post() takes nothing. The reply that
    // brought the key can be taken by then.
    virtual memory_key take_recalled_key() { return memory_key::none; }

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
    void (*take_immediate)(std::uint32_t value, std::size_t bytes_written) noexcept;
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

struct rdma_access {
    bool read = false;
    bool write = false;
    bool atomic = false;
    bool in_order = false;  // Only then does `places_in_order` hold for the memory.
};

// This process on a network.
class network_transport : public network_listener {
public:
    // All that a peer needs to reach it, in the transport's own form.
    using address = std::array<std::byte, 384>;

    template <class Contact>
    static address as_address(const Contact& own) {
        static_assert(sizeof own <= sizeof(address));
        address packed{};
        std::memcpy(packed.data(), &own, sizeof own);
        return packed;
    }

    virtual capabilities declared() const = 0;
    // It may be called again, to listen on more than loopback.
    virtual address listen(bool beyond_loopback) = 0;
    virtual void stop_listening() {}
    virtual std::unique_ptr<connector> dial(const address& peer, std::string peer_name) = 0;

    // The rest is for networks that have RDMA. Any thread may call it.
    virtual std::vector<std::chrono::nanoseconds> adapter_latencies() const { return {}; }
    // Lets one adapter use the memory, if it can. Once the key has been withdrawn, nothing touches it any
    // more.
    virtual remote_memory enrol(std::uint8_t /*adapter*/, std::span<std::byte> /*memory*/,
                                rdma_access /*allowed*/) {
        return {};
    }
    virtual void withdraw(memory_key /*key*/) {}
    // A real adapter ends the connection that uses a withdrawn key. So during serve() the first notes that
    // the origin being served gets the key, and the second returns once all those have given it up, or are
    // lost.
    virtual void note_holder(memory_key /*key*/) {}
    virtual void recall(memory_key /*key*/) {}
};

}  // namespace farside
