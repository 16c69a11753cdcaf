#pragma once

#include <farside/types.hpp>
#include <variant>
#include <vector>

namespace farside {

inline constexpr std::size_t max_message_bytes = 4096;

struct message_event {
    rank origin{};
    std::vector<std::byte> data;
};

// A put with an immediate has landed.
struct immediate_event {
    rank origin{};
    immediate value{};
    std::size_t bytes = 0;  // Of the put.
};

using event = std::variant<message_event, immediate_event>;

}  // namespace farside
