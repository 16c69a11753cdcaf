// The hostile network of a test that is linked with the engine. It can be made to overstate its capabilities,
// which takes away the mechanism that the engine would otherwise add.
#pragma once

#include <array>
#include <cstdint>
#include <ostream>

// What this process has posted.
struct posts {
    std::uint64_t writes = 0;
    std::uint64_t immediates = 0;
    std::uint64_t reads = 0;
    std::uint64_t atomics = 0;
    std::uint64_t requests = 0;

    friend bool operator==(const posts&, const posts&) = default;
    friend std::ostream& operator<<(std::ostream& out, const posts& each) {
        return out << each.writes << " writes, " << each.immediates << " with an immediate, " << each.reads
                   << " reads, " << each.atomics << " atomics, " << each.requests << " requests";
    }
};

// On each adapter, since the last call.
std::array<posts, 3> take_posts_by_adapter();
posts take_posts();

// Whether TEST_WITHOUT names it.
bool is_without(const char* mechanism);
bool network_has(const char* trait);
void stop_agents();
