#pragma once

#include "transport/ofi/handles.hpp"
#include "transport/rdma/device.hpp"

namespace farside::ofi {

// What an endpoint's work has in common, whichever peer it is for.
struct sender {
    fid_ep* endpoint = nullptr;
    std::uint64_t write_flags = 0;
    std::size_t inject_bytes = 0;  // Zero unless sources would otherwise need registration.
    std::size_t most_joined = 1;   // Reads or writes in one call.
};

// A peer's address. The provider makes any connection itself.
class route final : public rdma::wire {
public:
    route(const sender& from, fi_addr_t to) : from_{from}, to_{to} {}

    std::size_t post(std::span<rdma::work* const> batch) override;

private:
    ssize_t post_message(rdma::work& one, std::uint64_t flags) const;
    ssize_t post_transfers(std::span<rdma::work* const> alike, std::uint64_t flags) const;
    ssize_t post_atomic(rdma::work& one, std::uint64_t flags) const;

    const sender& from_;
    const fi_addr_t to_;
};

}  // namespace farside::ofi
