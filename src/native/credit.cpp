#include "native/credit.hpp"

#include "engine/inbox.hpp"

namespace farside::native {

bool credit::try_reserve(requester& via, std::size_t cost) {
    constexpr carrier::ticket none{};
    constexpr action read_word{opcode::fetch_accumulate, reduction::no_op, {scalar::uint64}};
    const std::unique_lock guard{lock_, std::try_to_lock};
    if (!guard) return false;
    const auto has_budget = [&] { return at_most_used_ + cost <= inbox::budget; };
    if (reading_ != none && (!has_budget() || via.seems_answered(reading_)) &&
        via.test(reading_, carrier::milestone::answered)) {
        if (via.has_refusal(reading_)) fail(errc::network, "it has left the group.");
        at_most_used_ = count_read_ + cost_behind_read_;
        reading_ = none;
    }
    if (!via.has_room()) return false;
    // From half the budget, so that a steady stream of events need not stop.
    if (reading_ == none && at_most_used_ + cost > inbox::budget / 2) {
        count_read_ = 0;
        cost_behind_read_ = unsettled_.load();
        reading_ = via.issue(read_word, mailbox_, offset_, sizeof count_read_, nullptr,
                             reinterpret_cast<std::byte*>(&count_read_));
    }
    if (!has_budget()) return false;
    at_most_used_ += cost;
    cost_behind_read_ += cost;
    unsettled_.fetch_add(cost);
    return true;
}

}  // namespace farside::native
