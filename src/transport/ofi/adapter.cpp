#include "transport/ofi/adapter.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/machine.hpp"
#include "base/memory.hpp"

namespace farside::ofi {
namespace {

// The flags of a failed completion do not always say what it was for.
constexpr std::uint8_t is_a_receive = 0xff;

constexpr std::uint64_t if_so(bool truth, std::uint64_t flags) { return truth ? flags : 0; }

}  // namespace

class adapter::memory_region final : public rdma::registration {
public:
    explicit memory_region(adapter& home) : home_{home} { home_.regions_.insert(this); }
    memory_region(const memory_region&) = delete;
    memory_region& operator=(const memory_region&) = delete;
    ~memory_region() override { home_.regions_.erase(this); }

    owned<fid_mr> region;

private:
    adapter& home_;
};

adapter::adapter(owned<fi_info> offer, const rdma_capabilities& can, bool wakes_for_arrivals)
    : offer_{std::move(offer)}, wakes_for_arrivals_{wakes_for_arrivals} {
    const fi_tx_attr& limits = *offer_->tx_attr;
    const bool needs_registration = needs(FI_MR_LOCAL);
    sender_ = {.write_flags = if_so(can.completion_is_remote, FI_DELIVERY_COMPLETE),
               .inject_bytes = needs_registration ? limits.inject_size : 0,
               // An injected piece has no descriptor, and so cannot share a call.
               .most_joined = needs_registration ? 1 : std::min(limits.iov_limit, limits.rma_iov_limit)};
    has = {
        .can = can,
        // A part of a large accumulate then fits in one, where that pins nothing.
        .message_bytes = needs_registration ? 64 * kib : std::min(257 * kib, offer_->ep_attr->max_msg_size),
        .inline_bytes = sender_.inject_bytes,
        .most_receives = std::min<std::size_t>(offer_->rx_attr->size, 32),
        .most_unfinished = 4096,
        .needs_registration = needs_registration};
    has.can.max_transfer_bytes =
        offer_->ep_attr->max_msg_size / std::max<std::size_t>(sender_.most_joined, 1);
}

bool adapter::check(long result, const char* attempt) {
    if (result == 0) return true;
    const auto cause = static_cast<int>(-result);
    failure = text("cannot {}: {}", attempt,
                   cause == FI_ENOMEM ? describe_registration_failure(cause) : fi_strerror(cause));
    return false;
}

bool adapter::open(const rdma::secret_key& /*key*/) {
    if (!open_domain() || !open_endpoint()) return false;
    has.can.has_atomics = has.can.has_atomics && has_atomics();
    std::size_t bytes = most_door_bytes;
    door.resize(bytes);
    if (!check(fi_getname(&endpoint_->fid, door.data(), &bytes), "get its address")) return false;
    door.resize(bytes);
    return true;
}

bool adapter::open_domain() {
    fi_av_attr table{.type = offer_->domain_attr->av_type != FI_AV_UNSPEC ? offer_->domain_attr->av_type
                                                                          : FI_AV_TABLE};
    const auto open_queue = [&](fi_wait_obj sleeps_on) {
        fi_cq_attr wanted{
            .size = 2 * has.most_unfinished, .format = FI_CQ_FORMAT_DATA, .wait_obj = sleeps_on};
        return open_into(completions_,
                         [&](auto made) { return fi_cq_open(domain_.get(), &wanted, made, nullptr); });
    };
    if (!check(open_into(fabric_, [&](auto made) { return fi_fabric(offer_->fabric_attr, made, nullptr); }),
               "open its fabric") ||
        !check(open_into(domain_,
                         [&](auto made) { return fi_domain(fabric_.get(), offer_.get(), made, nullptr); }),
               "open it") ||
        !check(open_into(peers_, [&](auto made) { return fi_av_open(domain_.get(), &table, made, nullptr); }),
               "make its table of addresses")) {
        return false;
    }
    if (wakes_for_arrivals_ && open_queue(FI_WAIT_FD) == 0 &&
        fi_control(&completions_->fid, FI_GETWAIT, &arrivals) == 0) {
        return true;
    }
    arrivals = -1;
    return check(open_queue(FI_WAIT_NONE), "make its completion queue");
}

bool adapter::open_endpoint() {
    int result = open_into(
        endpoint_, [&](auto made) { return fi_endpoint(domain_.get(), offer_.get(), made, nullptr); });
    if (result == 0) result = fi_ep_bind(endpoint_.get(), &peers_->fid, 0);
    if (result == 0) result = fi_ep_bind(endpoint_.get(), &completions_->fid, FI_TRANSMIT | FI_RECV);
    if (result == 0) result = fi_enable(endpoint_.get());
    sender_.endpoint = endpoint_.get();
    return check(result, "make an endpoint");
}

bool adapter::has_atomics() const {
    std::size_t count = 0;
    return fi_fetch_atomicvalid(endpoint_.get(), FI_UINT64, FI_SUM, &count) == 0 &&
           fi_compare_atomicvalid(endpoint_.get(), FI_UINT64, FI_CSWAP, &count) == 0;
}

// Regions that are bound to the endpoint must go before it, and buffers in use after it.
void adapter::close() {
    const auto close_regions = [&] {
        for (memory_region* each : regions_) each->region.reset();
    };
    if (needs(FI_MR_ENDPOINT)) close_regions();
    endpoint_.reset();
    close_regions();
    completions_.reset();
    peers_.reset();
    domain_.reset();
    fabric_.reset();
}

std::unique_ptr<rdma::registration> adapter::enrol(std::span<std::byte> memory, rdma::usage wanted) {
    const auto [read, write, atomic, in_order] = wanted.remote;
    const std::uint64_t remote =
        if_so(read || atomic, FI_REMOTE_READ) | if_so(write || atomic, FI_REMOTE_WRITE);
    const std::uint64_t access =
        remote != 0 ? remote : FI_SEND | FI_WRITE | if_so(wanted.takes_results, FI_RECV | FI_READ);
    const std::size_t key_bits = 8 * std::clamp<std::size_t>(offer_->domain_attr->mr_key_size, 1, 8);
    auto made = std::make_unique<memory_region>(*this);
    int result = -FI_ENOKEY;
    // A key of ours is random, since anyone who can reach the endpoint may try one. The top bit stays clear.
    for (int tries = 0; tries < 8 && result == -FI_ENOKEY; ++tries) {
        const std::uint64_t key = needs(FI_MR_PROV_KEY) ? 0 : random_number() >> (65 - key_bits);
        result = open_into(made->region, [&](auto region) {
            return fi_mr_reg(domain_.get(), memory.data(), memory.size(), access, 0, key, 0, region, nullptr);
        });
    }
    if (result == 0 && needs(FI_MR_ENDPOINT)) result = fi_mr_bind(made->region.get(), &endpoint_->fid, 0);
    if (result == 0 && needs(FI_MR_ENDPOINT)) result = fi_mr_enable(made->region.get());
    if (result != 0) {
        made.reset();
        errno = -result;
        return nullptr;
    }
    made->local_key = address_of(fi_mr_desc(made->region.get()));
    made->credential = fi_mr_key(made->region.get());
    made->start = needs(FI_MR_VIRT_ADDR) ? address_of(memory.data()) : 0;
    return made;
}

std::unique_ptr<rdma::wire> adapter::route_to(byte_view peers_door) {
    std::string address{reinterpret_cast<const char*>(peers_door.data()), peers_door.size()};
    address.resize(most_door_bytes);
    fi_addr_t& known = known_peers_.try_emplace(address, FI_ADDR_NOTAVAIL).first->second;
    if (known == FI_ADDR_NOTAVAIL && fi_av_insert(peers_.get(), address.data(), 1, &known, 0, nullptr) != 1) {
        known = FI_ADDR_NOTAVAIL;
    }
    auto made = std::make_unique<route>(sender_, known);
    if (known == FI_ADDR_NOTAVAIL) made->failure = "the provider does not take its address";
    return made;
}

std::unique_ptr<rdma::wire> adapter::dial(byte_view peers_door, const rdma::secret_key& /*key*/,
                                          std::uint64_t /*ticket*/) {
    return route_to(peers_door);
}

std::unique_ptr<rdma::wire> adapter::answer(byte_view peers_door, std::uint64_t /*ticket*/,
                                            std::uint32_t /*label*/) {
    return route_to(peers_door);
}

bool adapter::post_receive(rdma::work& place) {
    place.covers = is_a_receive;
    return fi_recv(endpoint_.get(), place.local.data(), place.local.size(),
                   reinterpret_cast<void*>(place.local_key), FI_ADDR_UNSPEC, &place) == 0;
}

void adapter::take_failure(rdma::observer& told) {
    fi_cq_err_entry entry{};
    if (fi_cq_readerr(completions_.get(), &entry, 0) != 1 || entry.op_context == nullptr) return;
    auto& ended = *static_cast<rdma::work*>(entry.op_context);
    ended.covers == is_a_receive ? told.receive(ended, 0)
                                 : told.complete(ended, fi_strerror(std::abs(entry.err)));
}

// Reading the queue is also what drives a provider that has no thread.
void adapter::poll(rdma::observer& told) {
    std::array<fi_cq_data_entry, 16> entries;
    for (ssize_t count = entries.size(); count == entries.size() || count == -FI_EAVAIL;) {
        count = fi_cq_read(completions_.get(), entries.data(), entries.size());
        if (count == -FI_EAVAIL) take_failure(told);
        if (count < 0 && count != -FI_EAVAIL && count != -FI_EAGAIN) check(count, "read its completions");
        for (const fi_cq_data_entry& entry :
             std::span{entries}.first(static_cast<std::size_t>(std::max<ssize_t>(count, 0)))) {
            const bool is_remote = (entry.flags & (FI_REMOTE_WRITE | FI_REMOTE_READ)) != 0;
            if (is_remote && (entry.flags & FI_REMOTE_CQ_DATA) != 0) {
                told.take_immediate(static_cast<std::uint32_t>(entry.data >> 32), true,
                                    static_cast<std::uint32_t>(entry.data), entry.len);
            }
            // With that mode, an immediate uses up a receive.
            if (entry.op_context == nullptr || (is_remote && (offer_->mode & FI_RX_CQ_DATA) == 0)) continue;
            auto& ended = *static_cast<rdma::work*>(entry.op_context);
            ended.covers == is_a_receive ? told.receive(ended, is_remote ? 0 : entry.len)
                                         : told.complete(ended, nullptr);
        }
    }
}

bool adapter::prepare_to_sleep() {
    fid* queue = &completions_->fid;
    return arrivals < 0 || fi_trywait(fabric_.get(), &queue, 1) == 0;
}

}  // namespace farside::ofi
