#pragma once

#include <cstdint>

namespace farside {

// Whatever has operations in flight, and numbers them.
class carrier {
public:
    enum class ticket : std::uint64_t {};
    enum class milestone : bool { source_is_free, answered };

    // Sends it in the way that suits a caller who will now call test() until it succeeds.
    virtual void expect_wait(ticket /*awaited*/, milestone /*wanted*/) {}
    // Both also end when the peer is lost. check() then throws.
    virtual bool test(ticket awaited, milestone wanted) = 0;
    virtual void wait(ticket awaited, milestone wanted) = 0;
    virtual void check() const = 0;
    // Whether the target has refused it, or something that travelled with it. Once it is answered.
    virtual bool has_refusal(ticket answered) = 0;

protected:
    ~carrier() = default;
};

// What is left of an operation when its call returns. Nothing is, unless `via` is set.
struct pending {
    carrier* via = nullptr;
    carrier::ticket ticket{};
};

}  // namespace farside
