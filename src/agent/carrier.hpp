#pragma once

#include <cstdint>

namespace farside {

// Whatever has operations in flight, and numbers them.
class carrier {
public:
    enum class ticket : std::uint64_t {};
    enum class milestone : bool { source_is_free, answered };

    // Both also end when the peer is lost. check() then throws.
    virtual bool test(ticket awaited, milestone wanted) = 0;
    virtual void wait(ticket awaited, milestone wanted) = 0;
    virtual void check() const = 0;

protected:
    ~carrier() = default;
};

// What is left of an operation when its call returns. Nothing is, unless `via` is set.
struct pending {
    carrier* via = nullptr;
    carrier::ticket ticket{};
};

}  // namespace farside
