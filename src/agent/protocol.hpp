// The agent protocol. A request is a list of commands, which the target executes in order:
//
//     command, [stride, if count > 1], source bytes padded to 8
//
// Its reply is a verdict, then the fetched bytes of every command with no padding.
#pragma once

#include <cstdint>

#include "agent/action.hpp"

namespace farside {

enum class region_key : std::uint32_t {};

// For a signal, `offset` is the index of one of the region's words, and the source is its new value.
struct command {
    action what;
    region_key region;
    std::uint64_t offset;
    std::uint32_t block;
    std::uint32_t count;
};
static_assert(sizeof(command) == 24);

// The commands after a refused one are still executed.
enum class verdict : std::uint64_t { done, refused };

inline constexpr action signal_action{opcode::signal, reduction::replace};

constexpr std::size_t padded(std::size_t bytes) { return round_up(bytes, 8); }

}  // namespace farside
