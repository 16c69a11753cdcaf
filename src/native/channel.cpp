#include "native/channel.hpp"

#include "native/waiting.hpp"

namespace farside::native {

channel::channel(const team& members, int rank, region_name mailbox, std::uint64_t turn)
    : rank_{rank},
      neighbour_{members.neighbour_at(rank)},
      remote_{neighbour_ == nullptr ? &members.remote(rank) : nullptr},
      turn_{turn},
      mailbox_{mailbox},
      credit_{mailbox.id,
              mailbox.start + static_cast<std::uint64_t>(members.rank()) * sizeof(std::uint64_t)} {}

requester& channel::connect() {
    if (remote_ != nullptr) remote_->connect();
    const std::lock_guard guard{connecting_};
    if (!is_connected()) {
        requester& chosen = remote_ != nullptr ? remote_->home_rail(turn_) : neighbour_->requests();
        refusals_reported_.store(refusal_count());
        home_.store(&chosen, std::memory_order_release);
    }
    return home();
}

std::uint64_t channel::refusal_count() const {
    if (remote_ == nullptr) return neighbour_->requests().refusal_count();
    std::uint64_t count = 0;
    for (const auto& each : remote_->rails().all()) count += each->requests.refusal_count();
    return count;
}

void channel::note_stripes(carrier::ticket operation) {
    for (auto last = last_stripes_.load();
         last < operation && !last_stripes_.compare_exchange_weak(last, operation);) {
    }
}

std::optional<channel::marks> channel::try_start_flush(carrier::milestone goal) {
    const auto on_home = home().try_start_flush(goal);
    return on_home ? std::optional{marks{*on_home, last_stripes_.load()}} : std::nullopt;
}

bool channel::flush(carrier::milestone goal, deadline limit) {
    std::optional<marks> awaited;
    return !is_connected() || await(limit, [&] {
        return (awaited || (awaited = try_start_flush(goal))) && has_reached(*awaited);
    });
}

bool channel::has_reached(const marks& awaited) {
    constexpr auto answered = carrier::milestone::answered;
    const auto [to_be_answered, to_be_freed] = awaited.on_home;
    return home().test(to_be_answered, answered) &&
           (to_be_freed <= to_be_answered || home().test(to_be_freed, carrier::milestone::source_is_free)) &&
           (awaited.on_stripes == carrier::ticket{} || remote_->stripes().test(awaited.on_stripes, answered));
}

bool channel::await_room(deadline limit) {
    return await(limit, [&] { return try_connect() && home().has_room(); });
}

bool channel::try_reserve(std::size_t cost) try {
    if (!try_connect()) return false;
    const bool has_credit = credit_.try_reserve(home(), cost);
    if (const std::string* loss = home().failure()) fail(errc::network, "{}", *loss);
    return has_credit;
} catch (const error& loss) {
    fail(loss.code(), "rank {}: {}", rank_, loss.what());
}

void channel::check() {
    try {
        remote_ != nullptr ? remote_->stripes().check() : home().check();
    } catch (const error& loss) {
        fail(loss.code(), "rank {}: {}", rank_, loss.what());
    }
    const std::uint64_t refusals = refusal_count();
    for (auto reported = refusals_reported_.load(); reported < refusals;) {
        if (!refusals_reported_.compare_exchange_weak(reported, refusals)) continue;
        fail(errc::key,
             "rank {} has refused an operation, because it has destroyed the region or left the group. "
             "Complete all operations before it does.",
             rank_);
    }
}

std::optional<std::string> channel::absence() {
    const std::unique_lock guard{asking_, std::try_to_lock};
    if (!guard) return std::nullopt;
    try {
        if (absence_) return absence_;
        if (!try_connect()) return std::nullopt;
        // It does not wait for the answer, since a member that is stopped is not absent.
        if (question_ != carrier::ticket{} && home().test(question_, carrier::milestone::answered)) {
            if (home().has_refusal(question_)) fail(errc::network, "it has left the group.");
            question_ = {};
        }
        home().check_peer_is_there();
        if (question_ == carrier::ticket{} && home().has_room()) {
            question_ = home().probe(mailbox_.id, mailbox_.start);
        }
    } catch (const error& loss) {
        absence_ = text("rank {}: {}", rank_, loss.what());
    }
    return absence_;
}

}  // namespace farside::native
