#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <vector>

#include "base/descriptor.hpp"
#include "base/settings.hpp"
#include "transport/tcp/wire.hpp"

namespace farside::tcp {

// The listening sockets, and the strangers: those who have connected and not yet shown the key. Nothing that
// a stranger sends is parsed, and it is never waited for. One thread at a time.
class reception {
public:
    static constexpr std::size_t most_strangers = 64;

    reception(std::uint64_t id, const secret_key& key, std::chrono::nanoseconds patience);

    // Returns the port, or nothing if the address cannot be used. Throws if the range has no port free.
    std::optional<std::uint16_t> open_door(const local_address& at, port_range ports);
    void close_doors();

    // It is readable when there is something to attend to.
    const descriptor& events() const { return events_; }
    bool has_strangers() const { return !strangers_.empty(); }
    // Returns the connections that have shown the key.
    std::vector<descriptor> attend();

private:
    struct stranger {
        descriptor socket;
        std::int64_t since_ns = 0;
        secret_key shown{};
        std::size_t shown_bytes = 0;  // With the filler.
    };
    using stranger_place = std::deque<stranger>::iterator;

    bool watch(const descriptor& socket);
    void accept_at(const descriptor& entrance);
    void turn_away(const descriptor& entrance);
    void hear(const stranger_place& visitor, std::vector<descriptor>& admitted);
    descriptor release(const stranger_place& visitor);
    bool greet(const descriptor& socket, greeting::kind says) const;

    std::uint64_t id_;
    secret_key key_;
    std::int64_t patience_ns_;
    descriptor events_;
    descriptor spare_;  // Given up for a moment, to tell an origin that there are no others.
    std::vector<descriptor> doors_;
    std::deque<stranger> strangers_;  // The oldest first.
};

}  // namespace farside::tcp
