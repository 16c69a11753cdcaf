// How a region is opened to the adapters of an RDMA network, which happens when an origin first asks.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "transport/transport.hpp"

namespace farside {

class exposure;

// For the range around the offset that was asked about.
struct enrolment {
    std::uint64_t start = 0;
    std::uint64_t size = 0;    // Zero if there is none.
    remote_memory memory;      // It has no key if the range is reached only by requests.
    remote_memory flush_word;  // It may always be read, through the same adapter.
    std::uint32_t token = 0;   // Stands for the region and the origin in an immediate. Zero if none is left.
    std::uint32_t unused = 0;
};

// Zeroes fill it up to the size of its answer.
struct enrolment_wish {
    std::int32_t origin = 0;  // Its rank, for the region's events.
    std::uint8_t adapter = 0;
    std::uint8_t is_strong = 0;
    std::uint16_t unused = 0;
};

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
    // Before any request can ask for an enrolment.
    static void use(network_transport& network);

    enrolments() = default;
    enrolments(const enrolments&) = delete;
    enrolments& operator=(const enrolments&) = delete;
    ~enrolments();

    // For whoever executes requests.
    enrolment grant(const exposure& region, std::uint64_t offset, const enrolment_wish& wish) noexcept;
    // For a range that has been detached. It waits for the origins that have its keys.
    void end_range(std::uint64_t start);

private:
    struct enrolled_range {
        std::uint64_t size = 0;
        std::vector<remote_memory> by_adapter;
    };

    static void withdraw(const enrolled_range& ending, bool may_be_in_use);
    std::uint32_t token_for(const exposure& region, std::int32_t origin);

    std::mutex lock_;  // Between grant() and end_range(). It is not held during a recall.
    std::map<std::uint64_t, enrolled_range> ranges_;              // By their starts.
    std::vector<std::pair<std::int32_t, std::uint32_t>> tokens_;  // With their origins, in order.
    bool is_revocable_ = false;
};

// For whoever executes requests.
void execute_immediate(std::uint32_t value, std::size_t bytes_written) noexcept;

}  // namespace farside
