#include "transport/verbs/place.hpp"

#include <endian.h>
#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>

#include "base/memory.hpp"

namespace farside::verbs {

sockaddr_storage place::for_manager(unsigned scope) const {
    sockaddr_storage whole{};
    if (of != fabric::infiniband_by_gid) {
        const tcp::socket_address plain{address, port, scope};
        std::memcpy(&whole, plain.get(), plain.size());
        return whole;
    }
    store(&whole, sockaddr_ib{.sib_family = AF_IB,
                              .sib_pkey = static_cast<std::uint16_t>(scope),
                              .sib_addr = load<ib_addr>(address.bytes.data()),
                              .sib_sid = htobe64(RDMA_IB_IP_PS_TCP | port),
                              .sib_sid_mask = htobe64(port == 0 ? RDMA_IB_IP_PS_MASK : ~0ULL)});
    return whole;
}

// Routers may lie between two subnets, as they do in many RoCE fabrics.
int place::affinity_to(const place& other) const {
    if (of != other.of || address.is_v4() != other.address.is_v4()) return 0;
    return address == other.address ? 3 : address.shares_prefix(other.address, prefix_bits) ? 2 : 1;
}

}  // namespace farside::verbs
