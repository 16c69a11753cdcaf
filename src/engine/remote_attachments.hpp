#pragma once

#include <map>

#include "agent/requester.hpp"
#include "engine/attachments.hpp"

namespace farside {

// What an origin has heard of a remote rank's attachments, so that the call that names a bad address refuses
// it. It asks only about an address that it knows nothing of. What has been detached since, the target
// refuses.
class remote_attachments {
public:
    remote_attachments(requester& via, region_id region) : via_{via}, region_{region} {}

    // Both return the only range that may hold the address. The first never asks.
    offset_range known_at(std::uint64_t address) const;
    offset_range nearest(std::uint64_t address);
    // Throws unless all of `there` is attached.
    void check(cursor there, std::size_t bytes);
    void forget() { sizes_.clear(); }

private:
    requester& via_;
    region_id region_;
    std::map<std::uint64_t, std::uint64_t> sizes_;  // By their starts.
};

}  // namespace farside
