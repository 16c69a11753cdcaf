#pragma once

#include <algorithm>
#include <bit>

#include "engine/attachments.hpp"

namespace farside {

// A region's control block in its owner's arena: its attachment list, then its stripes, then the words.
class control_layout {
public:
    control_layout(bool is_dynamic, std::uint64_t size, std::size_t neighbours)
        : stripe_size_{stripe::size_for(agent_user(neighbours))},
          stripes_{is_dynamic ? atomic_domain::max_stripes
                              : std::bit_ceil(static_cast<std::uint32_t>(std::min<std::uint64_t>(
                                    size / atomic_domain::granule + 1, atomic_domain::max_stripes)))} {}

    // The users of a domain are the neighbours, and whoever is serving the owner's requests.
    static std::uint32_t neighbour_user(std::size_t index) { return static_cast<std::uint32_t>(index) + 1; }
    static std::uint32_t agent_user(std::size_t neighbours) { return neighbour_user(neighbours); }

    std::size_t words_offset() const {
        return sizeof(attachment_list) + std::size_t{stripes_} * stripe_size_;
    }
    std::atomic<std::uint64_t>* words(std::byte* block) const {
        return reinterpret_cast<std::atomic<std::uint64_t>*>(block + words_offset());
    }
    atomic_domain domain(std::byte* block, std::uint32_t user) const {
        return {block + sizeof(attachment_list), stripe_size_, stripes_ - 1, user};
    }

private:
    std::uint32_t stripe_size_;
    std::uint32_t stripes_;
};

}  // namespace farside
