#pragma once

#include <deque>

#include "transport/rdma/origin_link.hpp"

namespace farside::rdma {

// Dials each of a peer's adapters from the one here that is likeliest to reach it.
class dialer final : public connector {
public:
    dialer(std::span<const std::unique_ptr<port>> ports, const contact& peer, bool speaks_alike,
           std::string peer_name);

    std::unique_ptr<link> take_link() override;
    bool is_trying() const override { return !attempts_.empty() || !welcomed_.empty(); }
    std::string failure() const override;

private:
    struct attempt {
        std::unique_ptr<origin_link> line;
        const port* from;
    };

    std::string_view network_;
    std::string peer_name_;
    std::vector<attempt> attempts_;
    std::deque<std::unique_ptr<link>> welcomed_;
    std::int64_t deadline_ns_;
    std::int64_t first_welcome_ns_ = 0;
    std::string setbacks_;
};

}  // namespace farside::rdma
