#include "native/membership.hpp"

#include <unistd.h>

#include "base/machine.hpp"

namespace farside::native {
namespace {

constinit std::atomic<std::uint64_t> groups_made{0};

team form(collectives& together) try {
    return {
        together,
        {.concurrent = true, .drive_host = foreign_progress::drive_all, .name = text("process {}", getpid())},
        team::fallback::none};
} catch (const declined& refusal) {
    if (refusal.cause == obstacle::no_network_allowed) {
        fail(errc::network,
             "the ranks are on several hosts, and FARSIDE_TRANSPORTS lacks tcp, verbs and ofi. Add one.");
    }
    const std::string cause =
        together.rank() == refusal.witness ? refusal.details : "See its error for the cause.";
    if (refusal.cause != obstacle::no_route) {
        fail(errc::system, "rank {} cannot make shared memory, or map its neighbours'. {}", refusal.witness,
             cause);
    }
    fail(errc::network, "rank {} cannot reach the next. {}", refusal.witness, cause);
}

}  // namespace

std::uint64_t claim_offsets(std::uint64_t count) {
    // They stay below 2^63, since some sums of offsets are signed. No region is a quarter as large.
    constexpr std::uint64_t space = std::uint64_t{1} << 62;
    constexpr std::uint64_t step = 64 * kib;
    static constinit std::atomic<std::uint64_t> claimed{0};
    return claimed.fetch_add(round_up(count + 1, step)) % space + step;
}

membership::membership(collectives& together, std::function<void()> while_waiting)
    : foreign_{std::move(while_waiting)},
      members_{form(together)},
      inbox_{members_.size()},
      turn_{groups_made++},
      channels_{static_cast<std::size_t>(members_.size())},
      used_{static_cast<std::size_t>(members_.size())} {
    struct card {
        region_name mailbox;
        std::uint64_t random = 0;
        errc failure = errc::none;
    } own;
    std::optional<error> failure;
    attempt(failure, [&] {
        runtime::get().waiting().start_agent();
        const std::uint64_t size = static_cast<std::uint64_t>(members_.size()) * sizeof(std::uint64_t);
        const std::uint64_t start = claim_offsets(size);
        const std::uint64_t base = inbox_.address_of_use() - start;
        mailbox_.emplace(exposure::parts{.memory = {base, members_.self().domain(base), true},
                                         .range = {start, size},
                                         .allowed = {permissions::bit_of(opcode::fetch_accumulate)},
                                         .events = &inbox_});
        own = {{start, mailbox_->key()}, random_number()};
    });
    own.failure = code_of(failure);
    const std::vector<card> cards = together.gather(own);
    fail_if_any(failure, cards, &card::failure);
    secret_ = cards.front().random;
    mailboxes_.reserve(cards.size());
    for (const card& each : cards) mailboxes_.push_back(each.mailbox);
}

membership::~membership() {
    // Replies may still be due to the channels' own memory.
    for (channel* each : used()) each->flush(carrier::milestone::answered, {});
    mailbox_.reset();
    runtime::get().waiting().release_replies();
}

void membership::fail_rank(rank member) const {
    fail(errc::rank, "there is no rank {}. Use a rank from 0 to {}.", to_int(member), members_.size() - 1);
}

channel& membership::add_channel(int rank) {
    const auto index = static_cast<std::size_t>(rank);
    const std::lock_guard guard{adding_};
    if (channel* known = channels_[index].load(std::memory_order_relaxed)) return *known;
    // The two ends take turns with other pairs and groups in choosing a rail.
    const std::uint64_t turn = turn_ + index + static_cast<std::size_t>(members_.rank());
    channel* made =
        owned_.emplace_back(std::make_unique<channel>(members_, rank, mailboxes_[index], turn)).get();
    used_[owned_.size() - 1] = made;
    used_count_.store(owned_.size(), std::memory_order_release);
    channels_[index].store(made, std::memory_order_release);
    return *made;
}

bool membership::flush(channel* only, carrier::milestone goal, deadline limit) {
    const std::span<channel* const> flushed = only != nullptr ? std::span<channel* const>{&only, 1} : used();
    bool is_complete = true;
    // All members work at once. Starting again sends nothing more, and gives the same tickets or later ones.
    for (channel* each : flushed.subspan(std::min<std::size_t>(flushed.size(), 1))) {
        if (each->is_connected()) each->home().try_start_flush(goal);
    }
    for (channel* each : flushed) is_complete = is_complete && each->flush(goal, limit);
    // For what this thread has stored itself (G1). It pairs with the flush of a member that stores the other
    // way; without both, each could read old data.
    if (goal == carrier::milestone::answered) fence(std::memory_order_seq_cst);
    if (!progress::count_down()) runtime::get().waiting().pass_time();
    for (channel* each : flushed) {
        if (is_complete && each->is_connected()) each->check();
    }
    return is_complete;
}

// Whoever is waited for may be waiting for something that has not left.
void membership::dispatch() {
    has_staged_.set(false);
    for (channel* each : used()) {
        if (each->is_connected()) each->home().dispatch();
    }
}

// It paces all waits together, so that a loop of short ones finds a loss too.
bool membership::absence_check_is_due() {
    const std::int64_t now = now_ns();
    if (now < next_absence_check_ns_.get()) return false;
    next_absence_check_ns_.set(now + long_wait::period_ns());
    return true;
}

// It stops at the first that is still there, and so connects to few.
std::optional<std::string> membership::absence_of_all() {
    std::optional<std::string> last;
    for (int step = 1; step < members_.size(); ++step) {
        if (!(last = channel_to(rank{(members_.rank() + step) % members_.size()}).absence())) break;
    }
    return last;
}

}  // namespace farside::native
