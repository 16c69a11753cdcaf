// With SPY_IN_ORDER set, it also says that the device places data in order. SPY_DEVICE may make it another:
// `irdma` has no shared receive queue, and `hfi1` has no inline data, but accepts any size that is asked for.
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "spy.hpp"

#define ORIGINAL(library, name) original<decltype(name)>(library, #name)

namespace {

constexpr const char* verbs = "libibverbs.so.1";

const std::string_view pretence = std::getenv("SPY_DEVICE") != nullptr ? std::getenv("SPY_DEVICE") : "";
spied found;
decltype(ibv_context_ops::post_send) post_send = nullptr;

spied::count& count_for(ibv_wr_opcode opcode) {
    switch (opcode) {
        case IBV_WR_RDMA_WRITE: return found.writes;
        case IBV_WR_RDMA_WRITE_WITH_IMM: return found.immediates;
        case IBV_WR_RDMA_READ: return found.reads;
        case IBV_WR_SEND: return found.sends;
        default: return found.atomics;
    }
}

int count_and_post(ibv_qp* pair, ibv_send_wr* first, ibv_send_wr** refused) {
    if (found.steps_at_post == 0 && gettid() == getpid()) found.steps_at_post = found.steps.load();
    ++found.doorbells;
    for (ibv_send_wr* each = first; each != nullptr; each = each->next) {
        // It never looks at the inline flag, and refuses this key from a process.
        if (pretence == "hfi1" && each->num_sge > 0 && each->sg_list->lkey == 0)
            return *refused = first, EINVAL;
        ++count_for(each->opcode);
        found.signalled += (each->send_flags & IBV_SEND_SIGNALED) != 0 ? 1 : 0;
        found.inlined += (each->send_flags & IBV_SEND_INLINE) != 0 ? 1 : 0;
        if (found.spoils_keys && each->opcode == IBV_WR_RDMA_WRITE) each->wr.rdma.rkey ^= 0x4000;
    }
    return post_send(pair, first, refused);
}

}  // namespace

#pragma GCC visibility push(default)

spied* spy_findings() { return &found; }

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
    const int result = ORIGINAL(verbs, ibv_query_device)(context, device_attr);
    if (pretence == "irdma") device_attr->max_srq = 0;
    return result;
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
    ibv_qp* made = ORIGINAL(verbs, ibv_create_qp)(pd, qp_init_attr);
    if (pretence == "hfi1") qp_init_attr->cap.max_inline_data = 0;
    return made;
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
    ibv_device_attr limits{};
    ORIGINAL(verbs, ibv_query_device)(id->verbs, &limits);
    found.has_atomics = limits.atomic_cap != IBV_ATOMIC_NONE;
    found.has_immediates = id->verbs->device->transport_type != IBV_TRANSPORT_IWARP;
    if (id->verbs->ops.post_send != count_and_post) post_send = id->verbs->ops.post_send;
    id->verbs->ops.post_send = count_and_post;
    return ORIGINAL("librdmacm.so.1", rdma_create_qp)(id, pd, qp_init_attr);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, unsigned access) {
    if (found.refuses_regions && (access & IBV_ACCESS_REMOTE_READ) != 0) return errno = EFAULT, nullptr;
    ibv_mr* made = ORIGINAL(verbs, ibv_reg_mr_iova2)(pd, addr, length, iova, access);
    if (made == nullptr) return nullptr;
    found.registered_bytes += static_cast<long>(length);
    ++((access & IBV_ACCESS_REMOTE_READ) == 0        ? found.registrations
       : (access & IBV_ACCESS_RELAXED_ORDERING) != 0 ? found.relaxed_regions
                                                     : found.ordered_regions);
    return made;
}

int ibv_dereg_mr(ibv_mr* mr) {
    found.registered_bytes -= static_cast<long>(mr->length);
    return ORIGINAL(verbs, ibv_dereg_mr)(mr);
}

int ibv_query_qp_data_in_order(ibv_qp* qp, ibv_wr_opcode op, std::uint32_t flags) {
    return std::getenv("SPY_IN_ORDER") != nullptr
               ? 1
               : ORIGINAL(verbs, ibv_query_qp_data_in_order)(qp, op, flags);
}
