// What ranks on different hosts tell each other about locks.
#pragma once

#include <bit>
#include <cstdint>

#include "agent/protocol.hpp"
#include "base/long_wait.hpp"
#include "window/passing.hpp"

namespace farside {

// A message states where one claim stands, and not what to do next. So it may be repeated, and one that has
// been overtaken is ignored.
struct lock_message {
    // The owner of a rank's lock is that rank. The owner of a phase is the leader above the sender.
    enum class subject : std::uint8_t { rank, phase };

    enum class kind : std::uint8_t {
        none,  // Also the answer to a request that has to wait.
        // From the origin.
        requested,
        in_use,
        kept,  // It has been unlocked, but the origin may use it again without asking.
        released,
        spoilt,  // The culprit will never give it up.
        // From the owner.
        granted,
        recalled,  // It is granted, and another rank wants it.
        refused,   // It cannot be had, for the culprit will never give it up.
        // From a neighbour, who has changed the words of the lock.
        changed,
    };

    bool is_from_origin() const { return what >= kind::requested && what <= kind::spoilt; }
    notice packed() const { return std::bit_cast<notice>(*this); }
    static lock_message in(const notice& packed) { return std::bit_cast<lock_message>(packed); }

    subject of{};
    kind what{};
    lock_mode mode{};
    std::uint8_t awaits_answer = 0;  // If so, a grant that comes at once needs no message of its own.
    std::int32_t culprit = -1;
    std::uint64_t claim = 0;     // The sequence number of its first message.
    std::uint64_t sequence = 0;  // It grows with each message of an origin.
    std::uint64_t window = 0;
    std::int64_t sender = 0;
};

// An origin uses a kept lock again only for this long after it asked. Once twice as much has passed, its
// owner has heard of every use, and may take the lock from an origin that is lost.
inline std::int64_t lease_ns() { return 6 * long_wait::period_ns(); }

}  // namespace farside
