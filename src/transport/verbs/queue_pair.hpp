#pragma once

#include "transport/rdma/device.hpp"
#include "transport/verbs/handles.hpp"

namespace farside::verbs {

class adapter;

// What a connection request carries. The kernel reads the first bytes as its own header if the addresses are
// GIDs.
struct admission {
    std::uint64_t zero = 0;
    rdma::secret_key key{};
    std::uint64_t ticket = 0;
};

// One end of a reliable connection, and the connection manager's steps towards it.
class queue_pair final : public rdma::wire {
public:
    explicit queue_pair(adapter& home);
    queue_pair(const queue_pair&) = delete;
    queue_pair& operator=(const queue_pair&) = delete;
    ~queue_pair() override;

    void dial(sockaddr_storage from, sockaddr_storage to, const admission& shown);
    void accept(owned<rdma_cm_id> requested, const rdma_conn_param& asked);
    void hear(rdma_cm_event_type event, int status);
    std::uint32_t number() const { return id_->qp->qp_num; }

    std::size_t post(std::span<rdma::work* const> batch) override;
    bool places_in_order() const override;
    void sever() override;

private:
    bool check(int result, const char* attempt);
    bool create_queues();
    rdma_conn_param terms() const;
    void note_up();

    adapter& home_;
    owned<rdma_cm_id> id_;
    admission shown_;
    bool is_up_ = false;
};

}  // namespace farside::verbs
