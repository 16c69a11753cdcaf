#include "transport/verbs/adapter.hpp"

#include <arpa/inet.h>
#include <fcntl.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace farside::verbs {
namespace {

class memory_region final : public rdma::registration {
public:
    explicit memory_region(ibv_mr* made) : region_{made} {
        local_key = made->lkey;
        credential = made->rkey;
        start = address_of(made->addr);
    }

private:
    owned<ibv_mr> region_;
};

bool never_blocks(int descriptor) { return fcntl(descriptor, F_SETFL, O_NONBLOCK) == 0; }

template <class Take>
void drain(ibv_cq* queue, Take take) {
    std::array<ibv_wc, 16> entries;
    for (int count = entries.size(); count == entries.size();) {
        count = ibv_poll_cq(queue, entries.size(), entries.data());
        for (int index = 0; index < count; ++index) take(entries[static_cast<std::size_t>(index)]);
    }
}

rdma::work& work_of(const ibv_wc& entry) { return *reinterpret_cast<rdma::work*>(entry.wr_id); }

}  // namespace

adapter::adapter(const site& found, const settings& chosen) : site_{found}, settings_{chosen} {
    const ibv_device_attr& limits = site_.limits;
    // The extensions of iWARP are optional, and no attribute tells of its immediates. Linux reports atomics
    // for mlx5 only where their results come in the host's byte order.
    has = {.can = {.has_write = true,
                   .has_read = true,
                   .has_atomics = limits.atomic_cap != IBV_ATOMIC_NONE,
                   .has_immediates = !is_iwarp(),
                   .reads_follow_writes = true,
                   .sends_follow_writes = true,
                   .atomics_are_coherent = limits.atomic_cap == IBV_ATOMIC_GLOB,
                   .immediates_tell_size = true,
                   .max_transfer_bytes = site_.max_message_bytes},
           .message_bytes = 16 * kib,
           .most_receives = static_cast<std::size_t>(
               std::min({limits.max_srq_wr, limits.max_cqe, is_iwarp() ? 16384 : 256})),
           .most_unfinished = static_cast<std::size_t>(std::min(limits.max_cqe, 8192)) / 2,
           .needs_registration = true,
           .needs_receives = is_iwarp(),
           .reads_alone = true};
}

bool adapter::check(bool has_worked, const char* attempt) {
    if (!has_worked) failure = text("cannot {}: {}", attempt, describe_registration_failure(errno));
    return has_worked;
}

bool adapter::open(const rdma::secret_key& key) {
    key_ = key;
    return check(make_queues(), "make its queues") && check(find_inline_limit(), "make a queue pair") &&
           check(listen(), "listen");
}

bool adapter::make_queues() {
    ibv_context* device = site_.device;
    domain_.reset(ibv_alloc_pd(device));
    if (domain_) wake_ups_.reset(ibv_create_comp_channel(device));
    if (!wake_ups_ || !never_blocks(arrivals = wake_ups_->fd)) return false;
    sent_.reset(ibv_create_cq(device, static_cast<int>(2 * has.most_unfinished), nullptr, nullptr, 0));
    if (sent_) {
        received_.reset(
            ibv_create_cq(device, static_cast<int>(has.most_receives), nullptr, wake_ups_.get(), 0));
    }
    ibv_srq_init_attr wanted{.attr = {.max_wr = static_cast<std::uint32_t>(has.most_receives), .max_sge = 1}};
    if (received_) places_.reset(ibv_create_srq(domain(), &wanted));
    return places_ != nullptr;
}

// No attribute gives it. The first size fills four cache lines of a queue.
bool adapter::find_inline_limit() {
    for (const std::size_t bytes : {220U, 128U, 64U, 32U, 0U}) {
        has.inline_bytes = bytes;
        ibv_qp_init_attr wanted = queue_attributes();
        ibv_qp* trial = ibv_create_qp(domain(), &wanted);
        if (trial == nullptr) continue;
        // Against the manual, the drivers of Omni-Path and hns accept any size, and answer with a smaller
        // one.
        has.inline_bytes = std::min<std::size_t>(bytes, wanted.cap.max_inline_data);
        return ibv_destroy_qp(trial) == 0;
    }
    return false;
}

// Only iWARP's ports are those of TCP, which a firewall sees.
bool adapter::listen() {
    manager_.reset(rdma_create_event_channel());
    if (!manager_ || !never_blocks(visitors = manager_->fd)) return false;
    manager_descriptor_ = descriptor{visitors};
    const port_range ports = is_iwarp() ? settings_.ports : port_range{};
    for (unsigned port = ports.first; port <= ports.last; ++port) {
        place own = site_.at;
        own.port = static_cast<std::uint16_t>(port);
        sockaddr_storage address = own.for_manager(site_.scope);
        listener_ = new_id(manager());
        if (!listener_ || rdma_bind_addr(listener_.get(), reinterpret_cast<sockaddr*>(&address)) != 0 ||
            rdma_listen(listener_.get(), 1024) != 0) {
            continue;
        }
        own.port = ntohs(rdma_get_src_port(listener_.get()));
        door.resize(sizeof own);
        store(door.data(), own);
        return true;
    }
    return false;
}

void adapter::close() {
    listener_.reset();
    unanswered_.clear();
    for (queue_pair* each : wires) each->sever();
}

ibv_qp_init_attr adapter::queue_attributes() const {
    return {.send_cq = sent_.get(),
            .recv_cq = received_.get(),
            .srq = places_.get(),
            .cap = {.max_send_wr = rdma::work::most_at_once,
                    .max_send_sge = 1,
                    .max_inline_data = static_cast<std::uint32_t>(has.inline_bytes)},
            .qp_type = IBV_QPT_RC};
}

std::uint8_t adapter::fetches_served() const {
    return static_cast<std::uint8_t>(std::min(site_.limits.max_qp_rd_atom, 16));
}

std::uint8_t adapter::fetches_in_flight() const {
    return static_cast<std::uint8_t>(std::min(site_.limits.max_qp_init_rd_atom, 16));
}

std::unique_ptr<rdma::registration> adapter::enrol(std::span<std::byte> memory, rdma::usage wanted) {
    const auto [read, write, atomic, in_order] = wanted.remote;
    // On iWARP the answer to a read is a write.
    const unsigned flags = if_so(write || atomic || wanted.takes_results, IBV_ACCESS_LOCAL_WRITE) |
                           if_so(write || (wanted.takes_results && is_iwarp()), IBV_ACCESS_REMOTE_WRITE) |
                           if_so(read, IBV_ACCESS_REMOTE_READ) | if_so(atomic, IBV_ACCESS_REMOTE_ATOMIC) |
                           if_so(write && !in_order, IBV_ACCESS_RELAXED_ORDERING);
    ibv_mr* made = ibv_reg_mr_iova2(domain(), memory.data(), memory.size(), address_of(memory.data()), flags);
    return made != nullptr ? std::make_unique<memory_region>(made) : nullptr;
}

int adapter::affinity_to(byte_view peers_door) const {
    return site_.at.affinity_to(load<place>(peers_door.data()));
}

std::unique_ptr<rdma::wire> adapter::dial(byte_view peers_door, const rdma::secret_key& key,
                                          std::uint64_t ticket) {
    auto made = std::make_unique<queue_pair>(*this);
    made->dial(site_.at.for_manager(site_.scope), load<place>(peers_door.data()).for_manager(site_.scope),
               {.key = key, .ticket = ticket});
    return made;
}

std::unique_ptr<rdma::wire> adapter::answer(byte_view /*peers_door*/, std::uint64_t ticket,
                                            std::uint32_t label) {
    auto accepted = unanswered_.extract(ticket);
    if (!accepted) return nullptr;
    labels[accepted.mapped()->number()] = label;
    return std::move(accepted.mapped());
}

// A stranger never gets a queue pair, with which it could try keys to memory.
void adapter::admit(owned<rdma_cm_id> requested, const rdma_conn_param& asked, const admission& shown,
                    rdma::observer& told) {
    if (!rdma::are_equal(shown.key, key_) || requested->verbs != site_.device || !told.make_room()) {
        rdma_reject(requested.get(), nullptr, 0);
        return;
    }
    auto made = std::make_unique<queue_pair>(*this);
    made->accept(std::move(requested), asked);
    if (made->failure.empty()) unanswered_[shown.ticket] = std::move(made);
}

void adapter::attend(rdma::observer& told) {
    for (rdma_cm_event* pending = nullptr; rdma_get_cm_event(manager(), &pending) == 0;) {
        // An id cannot be destroyed before its event has been acknowledged, which frees the event.
        const rdma_cm_event event = *pending;
        admission shown;
        if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST &&
            event.param.conn.private_data_len >= sizeof shown) {
            shown = load<admission>(event.param.conn.private_data);
        }
        rdma_ack_cm_event(pending);
        if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
            admit(owned<rdma_cm_id>{event.id}, event.param.conn, shown, told);
        } else if (event.id->context != nullptr) {
            static_cast<queue_pair*>(event.id->context)->hear(event.event, event.status);
        }
    }
    poll(told);  // First, since the completions of a queue pair may go with it, and their places.
    std::erase_if(unanswered_, [](const auto& each) { return !each.second->failure.empty(); });
}

bool adapter::post_receive(rdma::work& place) {
    ibv_sge piece{address_of(place.local.data()), static_cast<std::uint32_t>(place.local.size()),
                  static_cast<std::uint32_t>(place.local_key)};
    ibv_recv_wr request{address_of(&place), nullptr, &piece, 1};
    ibv_recv_wr* refused = nullptr;
    return ibv_post_srq_recv(places_.get(), &request, &refused) == 0;
}

// An immediate has an opcode of its own, so no message can be taken for one (G5).
void adapter::take_arrival(const ibv_wc& arrived, rdma::observer& told) {
    const bool is_sound = arrived.status == IBV_WC_SUCCESS;
    const bool is_immediate = is_sound && arrived.opcode == IBV_WC_RECV_RDMA_WITH_IMM;
    if (const auto label = is_immediate ? labels.find(arrived.qp_num) : labels.end(); label != labels.end()) {
        told.take_immediate(label->second, false, ntohl(arrived.imm_data), arrived.byte_len);
    }
    told.receive(work_of(arrived), is_sound && !is_immediate ? arrived.byte_len : 0);
}

void adapter::poll(rdma::observer& told) {
    drain(sent_.get(), [&](const ibv_wc& entry) {
        told.complete(work_of(entry),
                      entry.status == IBV_WC_SUCCESS ? nullptr : ibv_wc_status_str(entry.status));
    });
    drain(received_.get(), [&](const ibv_wc& entry) { take_arrival(entry, told); });
}

bool adapter::prepare_to_sleep() {
    ibv_cq* queue = nullptr;
    void* unused = nullptr;
    while (ibv_get_cq_event(wake_ups_.get(), &queue, &unused) == 0) ibv_ack_cq_events(queue, 1);
    // Replies are not solicited, and so wake nobody. But Soft-iWARP takes nothing for solicited.
    return ibv_req_notify_cq(received_.get(), is_iwarp() ? 0 : 1) == 0;
}

}  // namespace farside::verbs
