#include "transport/ofi/route.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include "base/text.hpp"

namespace farside::ofi {
namespace {

using verb = rdma::work::verb;

constexpr std::size_t most_pieces = 4;

static_assert(sizeof(fi_context2) <= sizeof(rdma::work::scratch) && offsetof(rdma::work, scratch) == 0);

void* descriptor_of(const rdma::work& each) { return reinterpret_cast<void*>(each.local_key); }

}  // namespace

std::size_t route::post(std::span<rdma::work* const> batch) {
    std::size_t taken = 0;
    while (taken < batch.size() && failure.empty()) {
        rdma::work& first = *batch[taken];
        const bool may_join = first.what == verb::write || first.what == verb::read;
        std::size_t count = 1;
        while (may_join && count < std::min(from_.most_joined, most_pieces) && taken + count < batch.size() &&
               batch[taken + count]->what == first.what) {
            ++count;
        }
        batch[taken + count - 1]->covers = static_cast<std::uint8_t>(count - 1);
        const std::uint64_t flags = FI_COMPLETION | (taken + count < batch.size() ? FI_MORE : 0);
        const ssize_t result = first.what == verb::send   ? post_message(first, flags)
                               : first.what <= verb::read ? post_transfers(batch.subspan(taken, count), flags)
                                                          : post_atomic(first, flags);
        if (result == -FI_EAGAIN) break;
        if (result == 0) {
            taken += count;
        } else {
            failure = text("cannot post to it: {}", fi_strerror(static_cast<int>(-result)));
        }
    }
    return taken;
}

ssize_t route::post_message(rdma::work& one, std::uint64_t flags) const {
    const iovec piece{one.local.data(), one.local.size()};
    void* descriptor = descriptor_of(one);
    const fi_msg message{&piece, &descriptor, 1, to_, &one};
    return fi_sendmsg(from_.endpoint, &message, flags);
}

ssize_t route::post_transfers(std::span<rdma::work* const> alike, std::uint64_t flags) const {
    std::array<iovec, most_pieces> here{};
    std::array<void*, most_pieces> descriptors{};
    std::array<fi_rma_iov, most_pieces> there{};
    for (std::size_t index = 0; index < alike.size(); ++index) {
        const rdma::work& each = *alike[index];
        here[index] = {each.local.data(), each.local.size()};
        descriptors[index] = descriptor_of(each);
        there[index] = {each.address, each.local.size(), each.credential};
    }
    rdma::work& last = *alike.back();
    const fi_msg_rma message{here.data(),  descriptors.data(),
                             alike.size(), to_,
                             there.data(), alike.size(),
                             &last,        std::uint64_t{last.immediate_label} << 32 | last.immediate};
    if (last.what == verb::read) return fi_readmsg(from_.endpoint, &message, flags);
    flags |= last.what == verb::write_with_immediate ? FI_REMOTE_CQ_DATA : from_.write_flags;
    if (from_.inject_bytes > 0 && last.local.size() <= from_.inject_bytes) flags |= FI_INJECT;
    return fi_writemsg(from_.endpoint, &message, flags);
}

ssize_t route::post_atomic(rdma::work& one, std::uint64_t flags) const {
    auto* words = reinterpret_cast<std::uint64_t*>(one.local.data());
    fi_ioc result{&words[0], 1};
    const fi_ioc operand{&words[1], 1};
    const fi_ioc expected{&words[2], 1};
    void* descriptor = descriptor_of(one);
    const fi_rma_ioc there{one.address, 1, one.credential};
    const bool adds = one.what == verb::fetch_add;
    const fi_msg_atomic message{&operand, &descriptor, 1, to_, &there, 1, FI_UINT64, adds ? FI_SUM : FI_CSWAP,
                                &one};
    return adds ? fi_fetch_atomicmsg(from_.endpoint, &message, &result, &descriptor, 1, flags)
                : fi_compare_atomicmsg(from_.endpoint, &message, &expected, &descriptor, 1, &result,
                                       &descriptor, 1, flags);
}

}  // namespace farside::ofi
