// Large contiguous transfers between neighbours. The origin works through one from the front. If the target
// is waiting anyway, it works from the back, so both cores copy and neither depends on the other.
#pragma once

#include <atomic>
#include <cstdint>

#include "agent/protocol.hpp"
#include "engine/peer.hpp"

namespace farside {

// Below these sizes the ring, or one core alone, is faster.
inline constexpr std::size_t least_bulk_to_private = 32 * kib;
inline constexpr std::size_t least_bulk_to_mapped = mib;

struct bulk_transfer {
    action what;
    region_id region{};
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    std::uint64_t source = 0;  // Both are addresses in the origin.
    std::uint64_t result = 0;
};

// The transfer that a process is invited to help with. It lies in that process's arena.
struct alignas(cache_line) bulk_job {
    struct alignas(8) range {
        std::uint32_t front = 0;
        std::uint32_t back = 0;
    };

    // In units. The origin releases a new job by storing it; the helper acquires that by claiming.
    std::atomic<range> unclaimed;
    std::atomic<std::uint32_t> helped;  // Units finished. Released by the helper, acquired by the origin.
    std::atomic<bool> helper_gave_up;
    std::atomic<bool> helper_holds_stripes;  // While the kernel copies. A hint, read before any claim.
    std::atomic<std::uint64_t> origin;       // A process id, or zero while the job is vacant.
    bulk_transfer transfer;
    bulk_transfer given_up;
};

// Neither takes elements that have a hole. Both return the bytes that are complete at the origin and in the
// target's memory: all, or for a strong put all but its end.
std::size_t bulk_to_mapped(peer& target, const local_region& mapping, const bulk_transfer& transfer);
// `theirs` has its base in the target's address space.
std::size_t bulk_to_private(peer& target, const local_region& theirs, const bulk_transfer& transfer);

// Does a part of the job that this process is invited to. Returns false if there is none.
bool assist_with_bulk();
// Frees this process's job, if that origin has died with it.
void cancel_bulk_from(std::uint64_t process_id);

}  // namespace farside
