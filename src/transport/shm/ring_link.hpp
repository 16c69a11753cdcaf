#pragma once

#include <sys/uio.h>

#include "base/fence.hpp"
#include "base/long_wait.hpp"
#include "transport/shm/endpoint.hpp"

namespace farside::shm {

// Sends through a ring, and puts and gets with the kernel's cross-process copy.
class ring_link final : public link {
public:
    ring_link(const address& neighbour, std::shared_ptr<lobby> neighbours_lobby)
        : neighbour_{neighbour}, lobby_{std::move(neighbours_lobby)} {}
    ring_link(const ring_link&) = delete;
    ring_link& operator=(const ring_link&) = delete;
    ~ring_link() override;

    capabilities declared() const override;
    void connect() override;
    std::byte* open_request() override;
    void send(std::size_t request_bytes, std::size_t reply_bytes, sequel next, const tails& ends) override;
    const std::byte* take_reply() override;
    void wake_peer() override { lobby_->bell.ring(); }
    const std::string* failure() override;
    bool put(std::uint64_t remote_address, byte_view data) override;
    bool get(std::uint64_t remote_address, std::span<std::byte> data) override;

private:
    enum class copying : std::uint8_t { untried, allowed, forbidden };

    bool may_copy();
    bool copy(decltype(process_vm_readv)* call, std::uint64_t remote_address, const void* local,
              std::size_t bytes);

    address neighbour_;
    std::shared_ptr<lobby> lobby_;
    ring* ring_ = nullptr;
    // Where in the overflow the open request starts, and those in flight.
    std::size_t open_at_ = 0;
    std::array<std::size_t, ring::slot_count> sent_at_{};
    std::size_t oldest_ = 0;
    std::size_t in_flight_ = 0;
    bool staying_ = false;  // The newest request said that the next will use its slot.
    relaxed<copying> copying_;
    long_wait pace_;
    std::optional<std::string> failure_;
};

}  // namespace farside::shm
