#include "transport/verbs/queue_pair.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "transport/verbs/adapter.hpp"

namespace farside::verbs {
namespace {

using verb = rdma::work::verb;

constexpr int resolution_ms = 5000;

bool fetches(const rdma::work& each) { return each.what >= verb::read && each.what != verb::send; }

// Seven tries, each of 4.096 microseconds times two to this power, take at most half the time-out.
std::uint8_t ack_timeout_for(std::chrono::nanoseconds timeout) {
    const auto units = static_cast<std::uint64_t>(timeout.count()) / 2 / 7 / 4096;
    return static_cast<std::uint8_t>(std::min<std::uint64_t>(std::bit_width(units) - 1, 18));
}

void describe(const rdma::work& each, ibv_send_wr& request) {
    constexpr std::array opcodes{IBV_WR_RDMA_WRITE,           IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ,
                                 IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP,  IBV_WR_SEND};
    request.opcode = opcodes[static_cast<std::size_t>(each.what)];
    request.imm_data = htonl(each.immediate);
    const auto key = static_cast<std::uint32_t>(each.credential);
    if (each.what == verb::fetch_add || each.what == verb::compare_swap) {
        const auto [operand, expected] =
            load<std::array<std::uint64_t, 2>>(each.local.data() + each.local.size());
        request.wr.atomic = {each.address, each.what == verb::fetch_add ? operand : expected, operand, key};
    } else {
        request.wr.rdma = {each.address, key};
    }
}

}  // namespace

queue_pair::queue_pair(adapter& home) : home_{home} { home_.wires.insert(this); }

queue_pair::~queue_pair() {
    if (id_ && id_->qp != nullptr) home_.labels.erase(number());
    home_.wires.erase(this);
}

bool queue_pair::check(int result, const char* attempt) {
    if (result != 0 && failure.empty()) {
        failure = text("cannot {}: {}", attempt, describe_registration_failure(errno));
    }
    return result == 0;
}

void queue_pair::dial(sockaddr_storage from, sockaddr_storage to, const admission& shown) {
    shown_ = shown;
    id_ = new_id(home_.manager(), this);
    check(!id_ ? -1
               : rdma_resolve_addr(id_.get(), reinterpret_cast<sockaddr*>(&from),
                                   reinterpret_cast<sockaddr*>(&to), resolution_ms),
          "look for its address");
}

bool queue_pair::create_queues() {
    std::uint8_t ack_timeout = ack_timeout_for(home_.timeout());
    // Older kernels lack the option, and choose a time themselves.
    rdma_set_option(id_.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &ack_timeout, sizeof ack_timeout);
    ibv_qp_init_attr wanted = home_.queue_attributes();
    return check(rdma_create_qp(id_.get(), home_.domain(), &wanted), "make a queue pair");
}

// To Soft-RoCE, a retry count of seven means for ever. For a receiver that is not ready, it does to all.
rdma_conn_param queue_pair::terms() const {
    return {.responder_resources = home_.fetches_served(),
            .initiator_depth = home_.fetches_in_flight(),
            .retry_count = 6,
            .rnr_retry_count = 7};
}

void queue_pair::accept(owned<rdma_cm_id> requested, const rdma_conn_param& asked) {
    id_ = std::move(requested);
    id_->context = this;
    rdma_conn_param agreed = terms();
    agreed.responder_resources = std::min(agreed.responder_resources, asked.responder_resources);
    agreed.initiator_depth = std::min(agreed.initiator_depth, asked.initiator_depth);
    if (create_queues() && check(rdma_accept(id_.get(), &agreed), "accept it")) return note_up();
    rdma_reject(id_.get(), nullptr, 0);
}

void queue_pair::note_up() {
    is_up_ = true;
    if (home_.is_iwarp()) return;
    // The manager leaves a sender that finds no place for its message to wait 655 ms. This is 0.64 ms.
    ibv_qp_attr briefer{.min_rnr_timer = 12};
    ibv_modify_qp(id_->qp, &briefer, IBV_QP_MIN_RNR_TIMER);
}

void queue_pair::hear(rdma_cm_event_type event, int status) {
    if (!failure.empty()) return;
    switch (event) {
        case RDMA_CM_EVENT_ADDR_RESOLVED:
            check(rdma_resolve_route(id_.get(), resolution_ms), "look for a route");
            return;
        case RDMA_CM_EVENT_ROUTE_RESOLVED: {
            rdma_conn_param asked = terms();
            asked.private_data = &shown_;
            asked.private_data_len = sizeof shown_;
            if (create_queues()) check(rdma_connect(id_.get(), &asked), "connect");
            return;
        }
        case RDMA_CM_EVENT_ESTABLISHED: return note_up();
        case RDMA_CM_EVENT_ADDR_CHANGE: return;
        case RDMA_CM_EVENT_DISCONNECTED:
        case RDMA_CM_EVENT_TIMEWAIT_EXIT: failure = rdma::peer_has_left; return;
        case RDMA_CM_EVENT_REJECTED: failure = "it refuses the connection"; return;
        default:
            failure = text("{} ({})", rdma_event_str(event),
                           status < 0 ? describe_errno(-status) : text("status {}", status));
    }
}

std::size_t queue_pair::post(std::span<rdma::work* const> batch) {
    if (!is_up_ || batch.empty()) return 0;
    std::array<ibv_send_wr, rdma::work::most_at_once> requests;
    std::array<ibv_sge, rdma::work::most_at_once> pieces;
    std::uint8_t unsignalled = 0;
    for (std::size_t index = 0; index < batch.size(); ++index) {
        rdma::work& each = *batch[index];
        const bool is_last = index + 1 == batch.size();
        // Soft-iWARP completes a write before an earlier read, so there a read covers nothing, and is not
        // covered.
        const bool is_signalled =
            is_last || (home_.is_iwarp() && (fetches(each) || fetches(*batch[index + 1])));
        const bool is_inline = !fetches(each) && each.local.size() <= home_.has.inline_bytes;
        each.covers = std::exchange(unsignalled, is_signalled ? 0 : unsignalled + 1);
        pieces[index] = {address_of(each.local.data()), static_cast<std::uint32_t>(each.local.size()),
                         static_cast<std::uint32_t>(each.local_key)};
        ibv_send_wr& request = requests[index];
        request.wr_id = address_of(&each);
        request.next = is_last ? nullptr : &requests[index + 1];
        request.sg_list = &pieces[index];
        request.num_sge = each.local.empty() ? 0 : 1;
        request.send_flags = if_so(is_signalled, IBV_SEND_SIGNALED) | if_so(is_inline, IBV_SEND_INLINE) |
                             if_so(each.wakes, IBV_SEND_SOLICITED);
        describe(each, request);
    }
    ibv_send_wr* refused = requests.data();
    const int result = ibv_post_send(id_->qp, requests.data(), &refused);
    if (result == 0) return batch.size();
    if (failure.empty()) failure = text("cannot post to it: {}", describe_errno(std::abs(result)));
    return refused != nullptr ? static_cast<std::size_t>(refused - requests.data()) : batch.size();
}

bool queue_pair::places_in_order() const {
    return is_up_ && ibv_query_qp_data_in_order(id_->qp, IBV_WR_RDMA_WRITE, 0) == 1;
}

void queue_pair::sever() {
    if (!id_ || id_->qp == nullptr) return;
    if (failure.empty()) failure = "the connection has been ended";
    if (std::exchange(is_up_, false)) rdma_disconnect(id_.get());
    ibv_qp_attr broken{.qp_state = IBV_QPS_ERR};
    ibv_modify_qp(id_->qp, &broken, IBV_QP_STATE);
}

}  // namespace farside::verbs
