// The target's half of the agent protocol.
#pragma once

#include <optional>
#include <span>

#include "agent/exposure.hpp"
#include "transport/transport.hpp"

namespace farside {

// Answers the notices that this process gets. It must not wait for a peer.
using notice_reader = notice (*)(const notice& arrived) noexcept;
void read_notices_with(notice_reader reader);

// Executes one request, checking every command, and every address against its region. It never waits for a
// peer's request. The second leaves the data of a large get at the request's end where it lies.
reply_tail execute(byte_view request, std::span<std::byte> reply) noexcept;
reply_tail execute_leaving_tail(byte_view request, std::span<std::byte> reply) noexcept;
// For a request that is a single large put. Its last word is left to the second, in case the put is strong.
std::span<std::byte> place_put(byte_view start, std::size_t request_bytes) noexcept;
void conclude_put(byte_view start, std::optional<byte_view> rest, std::span<std::byte> reply) noexcept;

}  // namespace farside
