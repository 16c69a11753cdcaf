#pragma once

#include <farside/operations.hpp>
#include <farside/request.hpp>
#include <memory>
#include <optional>

namespace farside {

namespace native {
class opened_region;
}

// A handle of a member's region, from group::open(). Copies are the same handle. Puts and gets are not
// ordered with each other, nor with atomics, until they are complete.
class [[gnu::visibility("default")]] remote_region : public operations<remote_region, request> {
public:
    rank owner() const;
    std::size_t size() const;

    // Adds one to a counter of the region, after all that this thread has started through this handle.
    request notify(counter which);
    // A put, and then that.
    request put(byte_offset at, const_bytes data, counter which);
    using operations::put;

    // A put, after which the owner receives an immediate_event. They wait while the owner has too many events
    // of this rank's, and the second does nothing if that outlasts the deadline.
    request put(byte_offset at, const_bytes data, immediate value) { return *put(at, data, value, {}); }
    [[nodiscard]] std::optional<request> put(byte_offset at, const_bytes data, immediate value,
                                             deadline limit);

private:
    friend class chain;
    friend class group;
    friend class operations<remote_region, request>;
    request submit(const detail::operation& asked);
    const std::shared_ptr<native::opened_region>& opened() const;

    std::shared_ptr<native::opened_region> opened_;
};

}  // namespace farside
