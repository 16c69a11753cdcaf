#pragma once

#include <farside/group.hpp>

#include "base/long_wait.hpp"
#include "native/channel.hpp"
#include "native/gathering.hpp"
#include "native/waiting.hpp"

namespace farside::native {

// Gives a new region of this process offsets that no other has had.
std::uint64_t claim_offsets(std::uint64_t count);

// An exposure that may end while requests for it are on their way.
class revocable_exposure {
public:
    explicit revocable_exposure(exposure::parts shown) {
        shown.is_revocable = true;
        exposed_.emplace(shown);
    }
    ~revocable_exposure() {
        runtime::get().waiting().between_requests([&] { exposed_->hide(); });
    }
    region_id key() const { return exposed_->key(); }

private:
    std::optional<exposure> exposed_;
};

// This process in a group: its inbox, and its channels to the members that it uses. Any thread may use it.
class membership {
public:
    // Collective.
    membership(collectives& together, std::function<void()> while_waiting);
    membership(const membership&) = delete;
    membership& operator=(const membership&) = delete;
    ~membership();

    const team& members() const { return members_; }
    std::uint64_t secret() const { return secret_; }
    inbox& events() { return inbox_; }
    std::uint64_t next_adapter_turn() { return adapter_turns_++; }
    gathering& collective() { return gathering_; }

    // Throws unless there is such a member.
    channel& channel_to(rank member) {
        const auto index = static_cast<std::uint32_t>(member);
        if (index >= static_cast<std::uint32_t>(members_.size())) fail_rank(member);
        channel* known = channels_[index].load(std::memory_order_acquire);  // Pairs with add_channel().
        return known != nullptr ? *known : add_channel(to_int(member));
    }

    // For one channel, or for all if it is null.
    bool flush(channel* only, carrier::milestone goal, deadline limit);
    // After an operation that may not have left yet.
    void note_staged() { has_staged_.set(true); }

    void poll() {
        if (has_staged_.get()) dispatch();
        poll_once();
    }

    // Waits for room for events of that cost, and then calls issue(). Returns nothing at the deadline.
    template <class Issue>
    auto with_credit(channel& to, std::size_t cost, deadline limit, Issue issue)
        -> std::optional<decltype(issue())> {
        if (!await(limit, [&] { return to.try_reserve(cost); })) {
            return std::nullopt;
        }
        const auto settle = [cost](credit* reserved) { reserved->settle(cost); };
        const std::unique_ptr<credit, decltype(settle)> reserved{&to.events(), settle};
        return issue();
    }

    // Waits for what `from` does, or any member if that is null. Throws once nobody is left who could do it.
    template <class Done>
    bool await_members(channel* from, deadline limit, Done done) {
        if (has_staged_.get()) dispatch();
        std::optional<std::string> absence;
        bool is_done = false;
        // What a member did before it left has arrived by then, so done() is asked last.
        await(
            limit, [&] { return (is_done = done()) || absence; },
            [&] {
                if (absence_check_is_due()) absence = from != nullptr ? from->absence() : absence_of_all();
            });
        if (!is_done && absence) fail(errc::network, "nobody is left to end this wait: {}", *absence);
        return is_done;
    }

private:
    [[noreturn]] void fail_rank(rank member) const;
    [[gnu::cold]] channel& add_channel(int rank);
    std::span<channel* const> used() const {
        return {used_.data(), used_count_.load(std::memory_order_acquire)};  // Pairs with add_channel().
    }
    void dispatch();
    bool absence_check_is_due();
    std::optional<std::string> absence_of_all();

    foreign_progress foreign_;
    team members_;
    inbox inbox_;
    std::optional<revocable_exposure> mailbox_;
    std::uint64_t secret_ = 0;
    std::vector<region_name> mailboxes_;
    gathering gathering_{*this};
    const std::uint64_t turn_;
    std::atomic<std::uint64_t> adapter_turns_{0};
    relaxed<bool> has_staged_;
    relaxed<std::int64_t> next_absence_check_ns_;

    sparse_array<std::atomic<channel*>> channels_;
    sparse_array<channel*> used_;
    std::atomic<std::size_t> used_count_{0};
    std::mutex adding_;
    std::vector<std::unique_ptr<channel>> owned_;
};

}  // namespace farside::native
