#pragma once

#include <farside/event.hpp>
#include <farside/region.hpp>
#include <farside/remote_region.hpp>
#include <farside/support.hpp>
#include <functional>
#include <initializer_list>
#include <string>

namespace farside {

namespace native {
class membership;
}

// A group that some other library has formed already.
struct bootstrap {
    rank own{};
    int size = 0;
    // Gathers `mine` from every rank into `all`, in rank order. It is used only while the group forms.
    std::function<void(const_bytes mine, mutable_bytes all)> all_gather;
    // If set, waiting threads call it every 0.1 to 1 ms, so that the other library makes progress too.
    std::function<void()> while_waiting{};
};

// Rank 0 listens at the address, and the others connect to it. They may start in any order.
struct rendezvous {
    std::string address;  // Such as "node1:7000" or "[fd00::1]:7000".
    std::string secret;   // Both sides prove that they know it, and it is never sent.
    rank own{};
    int size = 0;
    deadline limit = std::chrono::minutes{1};
};

struct threshold {
    const region& where;
    counter which;
    std::uint64_t at_least;
};

// This process's place among those that may use each other's regions. Copies, regions, handles and chains all
// keep it. With the last of them it completes its operations and leaves.
class [[gnu::visibility("default")]] group {
public:
    // Both are collective.
    explicit group(const bootstrap& members);
    explicit group(const rendezvous& meeting);

    rank own_rank() const;
    int size() const;
    peer_support query(rank member, memory_kind memory = memory_kind::allocated) const;

    // Zeroed and aligned to 64 bytes. Members on this host use it directly, which is fastest.
    [[nodiscard]] region allocate(std::size_t bytes, const region_options& options = {}) const;
    // The caller's own memory, which must outlive the region.
    [[nodiscard]] region register_memory(mutable_bytes memory, const region_options& options = {}) const;
    [[nodiscard]] remote_region open(const region_key& key) const;

    // Complete the operations that were started before the call, for one member or for all.
    bool flush_local(rank member, deadline limit = {}) const;
    bool flush_local(deadline limit = {}) const;
    bool flush(rank member, deadline limit = {}) const;
    bool flush(deadline limit = {}) const;

    // They copy up to max_message_bytes. They wait while the member has too many events of this rank's, and
    // the second does nothing if that outlasts the deadline.
    request send(rank member, const_bytes message) const { return *send(member, message, {}); }
    [[nodiscard]] std::optional<request> send(rank member, const_bytes message, deadline limit) const;
    // One thread's events for one member arrive in order.
    [[nodiscard]] event receive() const { return *receive({}); }
    [[nodiscard]] std::optional<event> receive(deadline limit) const;

    // Both return the index of the first that is reached.
    std::optional<std::size_t> wait_any(std::span<const threshold> awaited, deadline limit = {}) const;
    std::optional<std::size_t> wait_any(std::initializer_list<threshold> awaited, deadline limit = {}) const {
        return wait_any(std::span{awaited.begin(), awaited.size()}, limit);
    }
    // Serves the other members while it waits, which is faster for them than a loop of the caller's own.
    template <std::predicate Done>
    bool wait_until(Done done, deadline limit = {}) const {
        return await([](void* test) -> bool { return (*static_cast<Done*>(test))(); }, &done, limit);
    }

    // Collective. After a deadline, repeat the same call to go on. The barrier first flushes.
    bool barrier(deadline limit = {}) const;
    bool all_gather(const_bytes mine, mutable_bytes all, deadline limit = {}) const;
    template <detail::plain_value T>
    [[nodiscard]] std::vector<T> all_gather(const T& mine) const {
        std::vector<T> all(static_cast<std::size_t>(size()));
        all_gather(mine, all);
        return all;
    }

private:
    friend class chain;
    bool await(bool (*done)(void*), void* test, deadline limit) const;
    const std::shared_ptr<native::membership>& own() const;

    std::shared_ptr<native::membership> own_;
};

}  // namespace farside
