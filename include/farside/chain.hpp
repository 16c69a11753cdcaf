#pragma once

#include <farside/remote_region.hpp>

namespace farside {

class group;

namespace native {
class chain_plan;
}

// Operations for one member, which are posted as one and carried out in order. Each post reads the sources
// and fills the results anew, so a step cannot send an earlier one's result.
class [[gnu::visibility("default")]] chain : public operations<chain, chain&> {
public:
    explicit chain(const remote_region& first);
    chain(const group& members, rank to);
    chain(chain && other) noexcept;
    chain& operator=(chain&& other) noexcept;
    ~chain();

    // The operations that follow are for this region, which must be the same member's.
    chain& on(const remote_region& next);

    chain& notify(counter which);
    chain& put(byte_offset at, const_bytes data, counter which);
    chain& put(byte_offset at, const_bytes data, immediate value);
    using operations::put;
    chain& send(const_bytes message);

    // They wait until the member has room for all of its events, and the second does nothing if that outlasts
    // the deadline. If one of its regions has been destroyed, none of it is carried out, except for what
    // precedes an atomic that an adapter does.
    request post() { return *post({}); }
    [[nodiscard]] std::optional<request> post(deadline limit);

private:
    friend class operations<chain, chain&>;
    chain& submit(const detail::operation& asked);
    native::chain_plan& plan() const;

    std::unique_ptr<native::chain_plan> plan_;
};

}  // namespace farside
