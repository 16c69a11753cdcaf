#pragma once

#include <unordered_map>
#include <unordered_set>

#include "base/descriptor.hpp"
#include "transport/verbs/place.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace farside::verbs {

// An active port. Its connections share one receive queue, and two completion queues, so that only receives
// wake the agent.
class adapter final : public rdma::adapter {
public:
    struct site {
        ibv_context* device;
        ibv_device_attr limits;
        std::size_t max_message_bytes;
        place at;
        unsigned scope;
    };

    adapter(const site& found, const settings& chosen);
    adapter(const adapter&) = delete;
    adapter& operator=(const adapter&) = delete;
    ~adapter() override { manager_descriptor_.release(); }

    bool open(const rdma::secret_key& key) override;
    void close() override;
    std::unique_ptr<rdma::registration> enrol(std::span<std::byte> memory, rdma::usage wanted) override;
    int affinity_to(byte_view peers_door) const override;
    std::unique_ptr<rdma::wire> dial(byte_view peers_door, const rdma::secret_key& key,
                                     std::uint64_t ticket) override;
    std::unique_ptr<rdma::wire> answer(byte_view peers_door, std::uint64_t ticket,
                                       std::uint32_t label) override;
    std::size_t unanswered_wires() const override { return unanswered_.size(); }
    bool post_receive(rdma::work& place) override;
    void poll(rdma::observer& told) override;
    void attend(rdma::observer& told) override;
    bool prepare_to_sleep() override;

    // For its queue pairs.
    bool is_iwarp() const { return site_.at.of == place::fabric::iwarp; }
    std::chrono::nanoseconds timeout() const { return settings_.timeout; }
    rdma_event_channel* manager() const { return manager_.get(); }
    ibv_pd* domain() const { return domain_.get(); }
    ibv_qp_init_attr queue_attributes() const;
    std::uint8_t fetches_served() const;
    std::uint8_t fetches_in_flight() const;

    std::unordered_set<queue_pair*> wires;
    std::unordered_map<std::uint32_t, std::uint32_t> labels;  // By the numbers of the queue pairs.

private:
    bool check(bool has_worked, const char* attempt);
    bool make_queues();
    bool find_inline_limit();
    bool listen();
    void admit(owned<rdma_cm_id> requested, const rdma_conn_param& asked, const admission& shown,
               rdma::observer& told);
    void take_arrival(const ibv_wc& arrived, rdma::observer& told);

    const site site_;
    const settings& settings_;
    rdma::secret_key key_{};
    owned<ibv_pd> domain_;
    owned<ibv_comp_channel> wake_ups_;
    owned<ibv_cq> sent_;
    owned<ibv_cq> received_;
    owned<ibv_srq> places_;
    owned<rdma_event_channel> manager_;
    descriptor manager_descriptor_;  // Peers hear of this process's end only if no forked child has it.
    owned<rdma_cm_id> listener_;
    std::unordered_map<std::uint64_t, std::unique_ptr<queue_pair>> unanswered_;  // By their tickets.
};

}  // namespace farside::verbs
