#pragma once

#include <farside/error.hpp>
#include <farside/types.hpp>
#include <optional>
#include <vector>

#include "transport/transport.hpp"

namespace farside::native {

class membership;

// A group's all-gather, by Bruck's method: in each round a member passes all that it has to one twice as far
// back. It keeps its place, so that a call can go on where a deadline has ended the last.
class gathering {
public:
    explicit gathering(membership& group) : group_{group} {}

    bool run(byte_view mine, std::span<std::byte> all, deadline limit);
    // Tells those who would wait for this member, and fails every later call. A failure of run() does it too.
    void abandon(const error& cause, deadline limit);

private:
    bool run_rounds(deadline limit);
    bool send(int to, byte_view blocks, deadline limit);
    bool receive(int from, std::span<std::byte> blocks, deadline limit);

    membership& group_;
    std::optional<error> failure_;
    int known_ = 0;  // The blocks that it has, from its own on. Zero between calls.
    std::vector<std::byte> blocks_;
    std::size_t block_bytes_ = 0;
    // Within the round. The size of a block goes first, so that members that disagree get an error.
    std::size_t sent_ = 0;
    bool has_heard_size_ = false;
};

}  // namespace farside::native
