// How a region is opened to the adapters of an RDMA network, which happens when an origin first asks.
#pragma once

#include <cstdint>
#include <vector>

#include "transport/transport.hpp"

namespace farside {

class exposure;

struct enrolment {
    memory_key key{};         // None if the region is reached only by requests.
    memory_key flush_key{};   // Of a word that may always be read, through the same adapter.
    std::uint32_t token = 0;  // Stands for the region and the origin in an immediate. Zero if none is left.
    std::uint32_t unused = 0;
};

struct enrolment_wish {
    std::uint64_t adapter = 0;
    std::int64_t origin = 0;  // Its rank, for the region's events.
    std::uint64_t unused = 0;
};
static_assert(sizeof(enrolment_wish) == sizeof(enrolment));

// An immediate has 32 bits, and says what it is, so that a user's is never taken for a notification (G5).
// Larger values go by request.
struct wire_immediate {
    static constexpr unsigned token_bits = 19;
    static constexpr std::uint32_t value_limit = 1 << 12;

    std::uint32_t value : 12;  // The user's, or the index of a counter.
    std::uint32_t token : token_bits;
    std::uint32_t is_users : 1;
};

// A region's keys and tokens, which end with it.
class enrolments {
public:
    // Once, and before any request can ask for an enrolment.
    static void use(network_transport& network);

    enrolments() = default;
    enrolments(const enrolments&) = delete;
    enrolments& operator=(const enrolments&) = delete;
    ~enrolments();

    // For whoever executes requests.
    enrolment grant(const exposure& region, const enrolment_wish& wish) noexcept;

private:
    std::vector<memory_key> keys_;                                // By adapter.
    std::vector<std::pair<std::int64_t, std::uint32_t>> tokens_;  // With their origins, in order.
};

// For whoever executes requests.
void execute_immediate(std::uint32_t value, std::size_t bytes_written) noexcept;

}  // namespace farside
