#include "window/word_service.hpp"

#include "agent/gate.hpp"
#include "base/long_wait.hpp"
#include "engine/runtime.hpp"
#include "window/epoch_lock.hpp"
#include "window/words.hpp"

namespace farside {
namespace {

// Zero is both a first request and a grant.
struct wait_token {
    enum stage : std::uint64_t { fresh, queued, first_in_queue, deferring, reserved };

    stage at : 3;
    std::uint64_t value : 45;  // A ticket, or the microsecond at which the wait began.
    std::uint64_t pause_us : 64 - gate::pause_shift;

    static constexpr std::uint64_t value_mask = (std::uint64_t{1} << 45) - 1;
    static std::uint64_t of(stage at, std::uint64_t value, std::uint64_t pause_us = 0) {
        return std::bit_cast<std::uint64_t>(wait_token{at, value & value_mask, pause_us & 0xffff});
    }
};

std::uint64_t step_to_lock(const epoch_lock& wanted, lock_mode mode, wait_token so_far) {
    constexpr std::uint64_t us_for_each_waiter = 10;
    if (so_far.at == wait_token::fresh && wanted.try_lock(mode)) return 0;
    const std::uint64_t ticket = so_far.at == wait_token::fresh ? wanted.take_ticket() : so_far.value;
    bool is_first = so_far.at == wait_token::first_in_queue;
    if (wanted.try_claim(ticket, mode, is_first)) return 0;
    return wait_token::of(
        is_first ? wait_token::first_in_queue : wait_token::queued, ticket,
        std::min<std::uint64_t>(us_for_each_waiter * wanted.waiters_before(ticket), 50'000));
}

std::uint64_t step_to_share(const epoch_lock& wanted, wait_token so_far) {
    if (so_far.at != wait_token::reserved && wanted.queue_head() != 0) {
        const std::int64_t now = now_ns();
        const auto now_us = static_cast<std::uint64_t>(now / 1000);
        const std::uint64_t start_us = so_far.at == wait_token::fresh ? now_us : so_far.value;
        const auto waited = static_cast<std::int64_t>((now_us - start_us) & wait_token::value_mask) * 1000;
        if (waited <= epoch_lock::patience_ns(now - waited, wanted.wanted_since_ns())) {
            return wait_token::of(wait_token::deferring, start_us);
        }
    }
    if (so_far.at != wait_token::reserved) wanted.reserve_share();
    return wanted.is_exclusive() ? wait_token::of(wait_token::reserved, 0) : 0;
}

// The values of a claim, besides words::lost. A rank in the queue adds its ticket to the last.
enum claim_kind : std::uint8_t { no_claim, holds, waits };

// Returns the answer to the rank.
std::uint64_t note_claim(word_span all, std::size_t rank, std::uint64_t answer,
                         claim_kind if_granted = holds) {
    const auto token = std::bit_cast<wait_token>(answer);
    const std::uint64_t kind = answer == 0                         ? std::uint64_t{if_granted}
                               : token.at == wait_token::reserved  ? std::uint64_t{holds}
                               : token.at == wait_token::deferring ? std::uint64_t{no_claim}
                                                                   : waits + token.value;
    std::atomic<std::uint64_t>& claim = all[words::claim_of(rank, all.size())];
    if (claim.load(std::memory_order_relaxed) != words::lost) claim.store(kind, std::memory_order_relaxed);
    return answer;
}

// Whether it falls to this waiter. The first in the queue will not do: it may be elsewhere while its agent
// keeps its place.
bool try_be_lookout(word_span all, std::size_t waiter) {
    constexpr std::int64_t ms = 1'000'000;
    const auto now = static_cast<std::uint64_t>(now_ns() / ms) % (std::uint64_t{1} << (64 - waiter_shift));
    const std::uint64_t last = all[words::lookout].load(std::memory_order_relaxed);
    const bool is_vacant =
        now - (last >> waiter_shift) > static_cast<std::uint64_t>(4 * long_wait::period_ns() / ms);
    if (!is_vacant && last % (1 << waiter_shift) != waiter) return false;
    all[words::lookout].store(now << waiter_shift | waiter, std::memory_order_relaxed);
    return true;
}

// Those are the holders, the first in the queue, and any that has reported a loss. Many sharers are left to
// one waiter, or all ranks would connect to each other.
std::uint64_t next_obstacle(word_span all, std::size_t waiter, std::size_t below) {
    constexpr std::uint64_t few_sharers = 4;
    if (waiter >= all.size() || below >= all.size()) return 0;
    const epoch_lock lock{&all[words::lock], 0};
    const auto claim_of = [&](std::size_t rank) {
        return all[words::claim_of(rank, all.size())].load(std::memory_order_relaxed);
    };
    const auto is_behind = [&](std::uint64_t claim) {
        return claim >= waits && claim != words::lost && lock.waiters_before(claim - waits) > 0;
    };
    const bool skips_holders =
        epoch_lock::sharers(all[words::lock].load(std::memory_order_relaxed)) > few_sharers &&
        !try_be_lookout(all, waiter);
    for (; below > 0; --below) {
        const std::uint64_t claim = claim_of(below - 1);
        if (claim == holds ? !skips_holders : claim != no_claim && !is_behind(claim)) break;
    }
    return below;
}

}  // namespace

std::uint64_t serve_words(word_span all, std::uint64_t selector, std::uint64_t token) {
    const auto what = static_cast<service>(selector % 256);
    const std::uint64_t argument = selector / 256;
    if (what == service::has_lost_peer) {
        return runtime::started() && runtime::get().beyond_host().has_lost(argument) ? 1 : 0;
    }
    if (what == service::next_obstacle) {
        return next_obstacle(all, argument >> waiter_shift, argument % (1 << waiter_shift));
    }
    if (argument >= all.size()) return 0;
    const epoch_lock lock{&all[words::lock], static_cast<int>(argument)};
    const auto so_far = std::bit_cast<wait_token>(token);
    switch (what) {
        case service::lock_shared:
            return note_claim(all, argument, step_to_lock(lock, lock_mode::shared, so_far));
        case service::lock_exclusive:
            return note_claim(all, argument, step_to_lock(lock, lock_mode::exclusive, so_far));
        case service::share: return note_claim(all, argument, step_to_share(lock, so_far));
        case service::unlock_shared:
            return lock.unlock(lock_mode::shared), note_claim(all, argument, 0, no_claim);
        case service::unlock_exclusive:
            return lock.unlock(lock_mode::exclusive), note_claim(all, argument, 0, no_claim);
        case service::read_word: return all[argument].load();
        case service::lock_is_wanted: return lock.is_wanted() ? 1 : 0;
        case service::next_obstacle:
        case service::has_lost_peer: break;
    }
    return 0;
}

}  // namespace farside
