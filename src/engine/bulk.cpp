#include "engine/bulk.hpp"

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>

#include "agent/exposure.hpp"
#include "base/error.hpp"
#include "base/long_wait.hpp"
#include "engine/runtime.hpp"

namespace farside {
namespace {

// Holds the elements of any granule.
struct bounce_buffer {
    static constexpr std::size_t capacity = atomic_domain::granule + cache_line;
    alignas(cache_line) std::array<std::byte, capacity> bytes;
};

constexpr std::size_t unit_bytes = 16 * kib;
constexpr std::uint32_t most_units = 32;  // Of one claim, unless the transfer is huge.

std::size_t unit_of(const bulk_transfer& whole) { return round_down(unit_bytes, whole.what.item.size()); }

std::uint32_t units_in(const bulk_transfer& whole) {
    return static_cast<std::uint32_t>((whole.bytes + unit_of(whole) - 1) / unit_of(whole));
}

bulk_transfer slice(bulk_transfer whole, std::uint64_t skipped, std::uint64_t bytes) {
    whole.offset += skipped;
    whole.source += skipped;
    whole.result += skipped;
    whole.bytes = std::min(bytes, whole.bytes - skipped);
    return whole;
}

bulk_transfer slice(const bulk_transfer& whole, bulk_job::range units) {
    return slice(whole, units.front * unit_of(whole), (units.back - units.front) * unit_of(whole));
}

// Claims shrink with what is left, so that system calls are few and both sides finish together.
std::uint32_t claim_size(bulk_job::range left, std::uint32_t divisor, std::uint32_t most) {
    constexpr std::uint32_t least = 2;
    return std::min(left.back - left.front, std::clamp((left.back - left.front) / divisor, least, most));
}

// The origin's hold on the target's job, or on a private one if someone else has that.
class invitation {
public:
    invitation(peer& target, const bulk_transfer& transfer)
        : helper_{target.memory().name()}, units_{units_in(transfer)} {
        std::uint64_t vacant = 0;
        // Pairs with the release in the destructor.
        if (!host_is_crowded.get() && target.line().declared().has_put_and_get &&
            target.job().origin.compare_exchange_strong(vacant, runtime::get().id(),
                                                        std::memory_order_acquire)) {
            job_ = &target.job();
        }
        job_->transfer = transfer;
        job_->helped.store(0, std::memory_order_relaxed);
        job_->helper_gave_up.store(false, std::memory_order_relaxed);
        job_->helper_holds_stripes.store(transfer.what.code == opcode::fetch_accumulate,
                                         std::memory_order_relaxed);
        job_->unclaimed.store({0, units_}, std::memory_order_release);
    }
    invitation(const invitation&) = delete;
    invitation& operator=(const invitation&) = delete;

    ~invitation() {
        while (claim()) {  // After a failure, the helper must still leave the caller's buffers.
        }
        job_->origin.store(0, std::memory_order_release);
    }

    // Returns nothing once the helper has finished all the rest, or has died.
    std::optional<bulk_job::range> claim() {
        long_wait checks;
        for (backoff pace; !loss_;) {
            bulk_job::range left = job_->unclaimed.load(std::memory_order_relaxed);
            const std::uint32_t front =
                left.front + claim_size(left, 3, units_ >= least_huge ? most_of_huge : most_units);
            if (front == left.front) {
                if (job_->helped.load(std::memory_order_acquire) == units_ - left.back) return std::nullopt;
                if (pace.pause() && checks.check_is_due()) loss_ = helper_.loss();
            } else if (job_->unclaimed.compare_exchange_weak(left, {front, left.back})) {
                return bulk_job::range{left.front, front};
            }
        }
        return std::nullopt;
    }

    // What the helper claimed and could not do. Throws if it has died.
    bulk_transfer given_up() const {
        if (loss_) fail(errc::network, "{}", *loss_);
        return job_->helper_gave_up.load(std::memory_order_relaxed) ? job_->given_up : bulk_transfer{};
    }

private:
    // Its parts are left large enough to be copied past the cache.
    static constexpr std::uint32_t least_huge = 3 * least_uncached_copy / unit_bytes;
    static constexpr std::uint32_t most_of_huge =
        1024 * mib / unit_bytes;  // The kernel copies under 2 GB at once.

    const shm::arena_name& helper_;
    std::optional<std::string> loss_;
    std::uint32_t units_;
    bulk_job alone_{};
    bulk_job* job_ = &alone_;
};

// Calls step() on parts that each need at most one stripe. Returns what is left if a step returns false.
template <class Step>
bulk_transfer in_granules(const atomic_domain& domain, bulk_transfer rest, Step step) {
    while (rest.bytes > 0) {
        const std::uint64_t bytes = rest.what.is_atomic()
                                        ? round_up(domain.left_in_granule(rest.offset), rest.what.item.size())
                                        : rest.bytes;
        const bulk_transfer part = slice(rest, 0, bytes);
        if (!step(part)) break;
        rest = slice(rest, part.bytes, rest.bytes);
    }
    return rest;
}

// The two steps below return false, with the target's memory as it was, if the system refuses a copy.

bool step_as_origin(link& target, const local_region& theirs, const bulk_transfer& part,
                    bounce_buffer& bounce) {
    const std::uint64_t there = theirs.base + part.offset;
    const std::span source{pointer_to(part.source), part.bytes};
    stripe_holder holder;
    if (part.what.is_atomic()) holder.hold(theirs.domain, part.offset);
    if (!part.what.writes()) return target.get(there, {pointer_to(part.result), part.bytes});
    if (part.what.op == reduction::replace && !part.what.fetches()) return target.put(there, source);

    const std::span copy{bounce.bytes.data(), part.bytes};
    if (!target.get(there, copy)) return false;
    update_held(part.what, copy.data(), copy.size(), source.data(), pointer_to(part.result));
    return target.put(there, copy);
}

bool step_as_helper(link& origin, const local_region& own, bulk_transfer part, bounce_buffer& bounce) try {
    const std::span there{pointer_to(own.base + part.offset), part.bytes};
    if (part.what.code == opcode::put) return origin.get(part.source, there);
    if (part.what.code == opcode::get) return origin.put(part.result, there);

    const bool in_place =
        part.what.op == reduction::replace && !part.what.fetches() && !own.scalars_are_stored_whole;
    const std::span source{bounce.bytes.data(), part.bytes};
    if (part.what.writes() && !in_place && !origin.get(part.source, source)) return false;
    stripe_holder holder;
    holder.hold(own.domain, part.offset);
    if (in_place) return origin.get(part.source, there);
    if (part.what.fetches() && !origin.put(part.result, there)) return false;
    part.what.code = opcode::accumulate;
    update_held(part.what, there.data(), there.size(), source.data(), nullptr);
    return true;
} catch (const error&) {
    return false;  // The origin meets the same fault, and has a caller to tell.
}

template <class DoPart>
void share(peer& target, const bulk_transfer& whole, DoPart do_part) {
    invitation job{target, whole};
    while (const auto units = job.claim()) do_part(slice(whole, *units));
    if (const bulk_transfer left = job.given_up(); left.bytes > 0) do_part(left);
}

void send_as_requests(peer& target, const bulk_transfer& part) {
    requester& via = target.requests();
    via.wait(via.issue(part.what, part.region, part.offset, part.bytes, pointer_to(part.source),
                       pointer_to(part.result)),
             carrier::milestone::answered);
    via.check();
}

void copy_directly(peer& target, const local_region& theirs, const bulk_transfer& whole) {
    // The copies would overtake what is still in the ring.
    if (requester* earlier = target.requests_made()) earlier->complete();
    const auto bounce = std::make_unique_for_overwrite<bounce_buffer>();
    share(target, whole, [&](const bulk_transfer& claimed) {
        const bulk_transfer left = in_granules(theirs.domain, claimed, [&](const bulk_transfer& part) {
            return step_as_origin(target.line(), theirs, part, *bounce);
        });
        if (left.bytes > 0) send_as_requests(target, left);
    });
}

struct helper {
    spin_lock busy;
    bounce_buffer bounce;
};

[[gnu::noinline]] bool help(bulk_job& job) {
    auto& only = immortal<helper>();
    const std::unique_lock guard{only.busy, std::try_to_lock};
    if (!guard || job.helper_gave_up.load(std::memory_order_relaxed)) return false;
    bulk_job::range left = job.unclaimed.load(std::memory_order_relaxed);
    // The helper copies through the kernel, which may be several times slower than the origin's way.
    // If it went forwards through the stripes, the origin would catch up and then queue behind it at each.
    const std::uint32_t most = job.helper_holds_stripes.load(std::memory_order_relaxed)
                                   ? atomic_domain::granule / unit_bytes
                                   : most_units;
    const bulk_job::range units{left.back - claim_size(left, 5, most), left.back};
    if (units.front == units.back ||
        !job.unclaimed.compare_exchange_strong(left, {left.front, units.front})) {
        return false;
    }

    // Either is gone only if the origin has died.
    const std::shared_ptr<peer> origin = runtime::get().known(job.origin.load(std::memory_order_relaxed));
    const exposure* region = exposure::find(job.transfer.region);
    local_region own = region != nullptr ? region->memory() : local_region{};
    own.domain.user = atomic_domain::never_favoured;  // The agent may be using its number meanwhile.
    const bulk_transfer undone =
        in_granules(own.domain, slice(job.transfer, units), [&](const bulk_transfer& part) {
            return origin && region != nullptr && step_as_helper(origin->line(), own, part, only.bounce);
        });
    if (undone.bytes > 0) {
        job.given_up = undone;
        job.helper_gave_up.store(true, std::memory_order_relaxed);
    }
    job.helped.fetch_add(units.back - units.front);
    return true;
}

// The part that two cores may copy in any order.
bulk_transfer unordered_part(bulk_transfer whole) {
    whole.bytes = whole.what.unordered_bytes(whole.bytes);
    whole.what = whole.what.for_part(false);
    return whole;
}

}  // namespace

std::size_t bulk_to_mapped(peer& target, const local_region& mapping, const bulk_transfer& transfer) {
    const bulk_transfer shared = unordered_part(transfer);
    share(target, shared, [&](const bulk_transfer& part) {
        stripe_holder holder;
        perform(holder, mapping, part.what, part.offset, part.bytes, pointer_to(part.source),
                pointer_to(part.result));
    });
    return shared.bytes;
}

std::size_t bulk_to_private(peer& target, const local_region& theirs, const bulk_transfer& transfer) {
    route_chooser& routes = target.routes_for(transfer.what, transfer.bytes);
    const bulk_route route = host_is_crowded.get() ? bulk_route::direct : routes.choose();
    const auto start = std::chrono::steady_clock::now();
    const bulk_transfer done = route == bulk_route::direct ? unordered_part(transfer) : transfer;
    if (route == bulk_route::direct) {
        copy_directly(target, theirs, done);
    } else {
        send_as_requests(target, done);
    }
    routes.record(route, std::chrono::steady_clock::now() - start, transfer.bytes);
    return done.bytes;
}

void cancel_bulk_from(std::uint64_t process_id) {
    bulk_job& job = runtime::get().job();
    const std::lock_guard guard{immortal<helper>().busy};
    if (job.origin.load(std::memory_order_relaxed) != process_id) return;
    job.unclaimed.store({}, std::memory_order_relaxed);
    job.origin.store(0, std::memory_order_release);  // Pairs with the acquire in invitation().
}

bool assist_with_bulk() {
    bulk_job& job = runtime::get().job();
    const bulk_job::range left = job.unclaimed.load(std::memory_order_relaxed);
    return left.front != left.back && help(job);
}

}  // namespace farside
