#pragma once

#include <deque>
#include <farside/event.hpp>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "agent/exposure.hpp"
#include "base/locks.hpp"
#include "base/sparse_array.hpp"

namespace farside {

// An event as it travels. Its kind is stated and never inferred, so no size can confuse two kinds (G5).
class packed_event {
public:
    enum class kind : std::uint32_t { message, immediate, collective, end_of_collectives };
    struct header {
        kind what;
        std::int32_t origin;
    };
    struct immediate_body {
        std::uint64_t value;
        std::uint64_t bytes;
    };

    // The body has up to max_message_bytes.
    packed_event(kind what, int origin, byte_view body) : size_{sizeof(header) + body.size()} {
        store(bytes_.data(), header{what, origin});
        copy_bytes(&bytes_[sizeof(header)], body.data(), body.size());
    }
    static packed_event immediate(int origin, std::uint32_t value, std::size_t bytes_written) {
        const immediate_body body{value, bytes_written};
        return {kind::immediate, origin, std::as_bytes(std::span{&body, 1})};
    }
    byte_view bytes() const { return {bytes_.data(), size_}; }

private:
    std::size_t size_;
    std::array<std::byte, sizeof(header) + max_message_bytes> bytes_;
};

// The events that have arrived for one member of a group. Each origin may have a budget of them waiting, and
// reads here how much of it is in use, so the executor never has to wait or to drop one. Any thread may use
// it.
class inbox final : public event_sink {
public:
    static constexpr std::size_t budget = 128 * kib;
    static constexpr std::size_t cost_of_message(std::size_t bytes) { return 64 + bytes; }
    static constexpr std::size_t cost_of_immediate = 64;

    explicit inbox(int origins) : origins_{origins}, in_use_{static_cast<std::size_t>(origins)} {}

    bool deliver(byte_view packed) noexcept override;
    void deliver_immediate(int origin, std::uint32_t value, std::size_t bytes_written) noexcept override {
        deliver(packed_event::immediate(origin, value, bytes_written).bytes());
    }
    std::optional<event> take();
    // What an origin has sent for collective calls is one stream. This takes nothing unless it can fill
    // `into`, and throws if it never can.
    bool take_from_stream(int origin, std::span<std::byte> into);

    // A word for each origin.
    std::uint64_t address_of_use() const { return address_of(in_use_.data()); }

private:
    void count(rank origin, std::int64_t cost);

    int origins_;
    spin_lock lock_;
    relaxed<bool> has_events_;
    relaxed<bool> has_streams_;
    std::deque<event> events_;
    std::unordered_map<int, std::vector<std::byte>> streams_;
    std::unordered_set<int> ended_streams_;
    sparse_array<relaxed<std::int64_t>> in_use_;
};

}  // namespace farside
