#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <memory>

namespace farside::verbs {

struct destroyer {
    void operator()(ibv_pd* each) const { ibv_dealloc_pd(each); }
    void operator()(ibv_mr* each) const { ibv_dereg_mr(each); }
    void operator()(ibv_comp_channel* each) const { ibv_destroy_comp_channel(each); }
    void operator()(ibv_cq* each) const { ibv_destroy_cq(each); }
    void operator()(ibv_srq* each) const { ibv_destroy_srq(each); }
    void operator()(rdma_event_channel* each) const { rdma_destroy_event_channel(each); }
    void operator()(ibv_context** each) const { rdma_free_devices(each); }
    void operator()(ibv_device** each) const { ibv_free_device_list(each); }
    void operator()(rdma_cm_id* each) const {
        if (each->qp != nullptr) rdma_destroy_qp(each);
        rdma_destroy_id(each);
    }
};

template <class T>
using owned = std::unique_ptr<T, destroyer>;

constexpr unsigned if_so(bool truth, unsigned flag) { return truth ? flag : 0; }

// Null, with errno set, if it cannot be made.
inline owned<rdma_cm_id> new_id(rdma_event_channel* events, void* context = nullptr) {
    rdma_cm_id* made = nullptr;
    return owned<rdma_cm_id>{rdma_create_id(events, &made, context, RDMA_PS_TCP) == 0 ? made : nullptr};
}

}  // namespace farside::verbs
