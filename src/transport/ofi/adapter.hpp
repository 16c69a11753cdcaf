#pragma once

#include <map>
#include <unordered_set>

#include "transport/ofi/route.hpp"

namespace farside::ofi {

// A domain of a provider, with one reliable datagram endpoint and one completion queue.
class adapter final : public rdma::adapter {
public:
    adapter(owned<fi_info> offer, const rdma_capabilities& can, bool wakes_for_arrivals);

    bool open(const rdma::secret_key& key) override;
    void close() override;
    std::unique_ptr<rdma::registration> enrol(std::span<std::byte> memory, rdma::usage wanted) override;
    int affinity_to(byte_view /*peers_door*/) const override { return 1; }
    std::unique_ptr<rdma::wire> dial(byte_view peers_door, const rdma::secret_key& key,
                                     std::uint64_t ticket) override;
    std::unique_ptr<rdma::wire> answer(byte_view peers_door, std::uint64_t ticket,
                                       std::uint32_t label) override;
    bool post_receive(rdma::work& place) override;
    void poll(rdma::observer& told) override;
    bool prepare_to_sleep() override;

private:
    class memory_region;

    bool check(long result, const char* attempt);
    bool needs(int memory_mode) const { return (offer_->domain_attr->mr_mode & memory_mode) != 0; }
    bool open_domain();
    bool open_endpoint();
    bool has_atomics() const;
    std::unique_ptr<rdma::wire> route_to(byte_view peers_door);
    void take_failure(rdma::observer& told);

    owned<fi_info> offer_;
    const bool wakes_for_arrivals_;
    owned<fid_fabric> fabric_;
    owned<fid_domain> domain_;
    owned<fid_av> peers_;
    owned<fid_cq> completions_;
    owned<fid_ep> endpoint_;
    sender sender_;
    std::map<std::string, fi_addr_t> known_peers_;  // By their doors.
    std::unordered_set<memory_region*> regions_;
};

}  // namespace farside::ofi
