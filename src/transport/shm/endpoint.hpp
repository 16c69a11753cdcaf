#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "transport/shm/arena.hpp"
#include "transport/shm/ring.hpp"
#include "transport/transport.hpp"

namespace farside::shm {

// All that a neighbour needs to reach this process.
struct address {
    arena_name name;
    place lobby_place = place::nowhere;
    std::uint64_t header_address = 0;  // In the owner, where cross-process copies must find its id.
};

// This process on the shared-memory transport.
class endpoint final : public listener {
public:
    static constexpr capabilities declared{.name = "shm",
                                           .max_exchange_bytes = ring::max_exchange_bytes,
                                           .max_in_flight = ring::slot_count,
                                           .burst_bytes = 2 * kib,
                                           .maps_memory = true,
                                           .has_put_and_get = true};

    endpoint();
    ~endpoint() override;

    address own_address();
    // Throws if the arena cannot be mapped.
    std::shared_ptr<arena_view> memory_of(const arena_name& owner);
    std::unique_ptr<link> link_to(const address& neighbour);
    // Frees the place of a process that has ended. Not during serve().
    void dismiss(std::uint64_t process_id);
    void forget_memory_of(std::uint64_t process_id);

    bool has_requests() const override;
    bool serve(request_handler answer) override;
    void sleep(std::optional<std::chrono::nanoseconds> limit) override { lobby_.bell.wait(limit); }
    void wake() override { lobby_.bell.ring(); }

private:
    struct inbox {
        static inline slot silent{};

        ring* source = nullptr;
        std::atomic<slot*> next{&silent};
        std::uint64_t origin = 0;  // Zero while it is vacant.
        std::shared_ptr<segment> memory;
    };

    void open(inbox& vacant, const arena_name& origin, place ring_place);
    void admit();

    arena& arena_;
    lobby& lobby_;
    std::atomic<std::uint32_t> arrivals_seen_{0};
    std::atomic<std::uint32_t> admitted_{0};  // One inbox for each place of the lobby that has been used.
    std::array<inbox*, lobby::max_origins> inboxes_;
    std::mutex views_lock_;
    std::unordered_map<std::uint64_t, std::shared_ptr<arena_view>> views_;
};

}  // namespace farside::shm
