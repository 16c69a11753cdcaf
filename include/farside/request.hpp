#pragma once

#include <farside/types.hpp>

namespace farside {

// Follows one operation or chain. It is a plain value that may be dropped: a flush completes it too.
class [[gnu::visibility("default")]] request {
public:
    // Local completion: the source may be changed, and the result has arrived.
    bool wait_local(deadline limit = {}) const { return way_ == nullptr || await(fetches_, limit); }
    // Remote completion: it is in the target's memory too, for everyone to see.
    bool wait(deadline limit = {}) const { return await(true, limit); }

private:
    friend struct request_access;
    bool await(bool remotely, deadline limit) const;

    // Nothing is left to wait for while the first is null.
    void* way_ = nullptr;
    std::uint64_t number_ = 0;
    void* home_ = nullptr;
    std::uint64_t start_ = 0;
    std::uint32_t region_ = 0;
    bool fetches_ = false;
};

}  // namespace farside
