// What a rank does on its own words for a rank that cannot map them. It never waits: an origin that is not
// let in gets a token, and asks again with it.
#pragma once

#include <cstdint>

#include "agent/protocol.hpp"

namespace farside {

enum class service : std::uint8_t {
    // The argument of these is the origin's rank.
    lock_shared = 1,
    lock_exclusive,
    share,  // For lock_all.
    unlock_shared,
    unlock_exclusive,
    // These only look.
    read_word,  // The argument is its index.
    lock_is_wanted,
    next_obstacle,  // See below.
    has_lost_peer,  // The argument is a remote_peer's id.
};

constexpr std::uint64_t selector_for(service what, std::uint64_t argument = 0) {
    return argument << 8 | static_cast<std::uint64_t>(what);
}
constexpr std::uint64_t selector_for(service what, int rank) {
    return selector_for(what, static_cast<std::uint64_t>(rank));
}

// Asks for the highest rank under `below` that the waiter should check on, plus 1; or zero.
inline constexpr unsigned waiter_shift = 28;
constexpr std::uint64_t selector_for_obstacle(int waiter, int below) {
    return selector_for(service::next_obstacle, static_cast<std::uint64_t>(waiter) << waiter_shift |
                                                    static_cast<std::uint64_t>(below));
}

std::uint64_t serve_words(word_span all, std::uint64_t selector, std::uint64_t token);

}  // namespace farside
