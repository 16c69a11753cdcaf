#include "native/chain_plan.hpp"

#include "native/handles.hpp"

namespace farside::native {
namespace {

constexpr std::size_t most_regions = 256;  // Their guards must fit in any request.

}  // namespace

opened_region& chain_plan::current() const {
    if (current_ == nullptr) fail(errc::argument, "the chain has no region yet. Name one with on().");
    return *current_;
}

void chain_plan::turn_to(const std::shared_ptr<opened_region>& next) {
    if (&next->way() != &way_) {
        fail(errc::rank,
             "the chain is for rank {}, and the region is rank {}'s or another group's. Make a chain for "
             "each.",
             way_.rank(), next->way().rank());
    }
    if (std::find(regions_.begin(), regions_.end(), next) == regions_.end()) {
        if (regions_.size() == most_regions) {
            fail(errc::size, "a chain can have {} regions. Make several.", most_regions);
        }
        regions_.push_back(next);
    }
    current_ = next.get();
}

std::byte* chain_plan::keep(byte_view bytes) { return kept_.emplace_back(bytes.begin(), bytes.end()).data(); }

void chain_plan::add_command(const region_name& where, action what, piece there, const piece& source,
                             const piece& result) {
    auto& [direct, guards, commands] = segments_.back();
    const auto is_guard = [&](const chained_command& each) { return each.there.start == where.start; };
    if (std::none_of(guards.begin(), guards.end(), is_guard)) {
        guards.push_back({guard_action, where.id, {where.start, 1}});
    }
    there.start += where.start;
    commands.push_back({what, where.id, there, source, result});
    fetches_ |= what.fetches();
}

void chain_plan::check_source(const piece& source) const {
    const auto behind = results_.lower_bound(source.start + source.block);
    if (behind == results_.begin()) return;
    if (const auto& [start, end] = *std::prev(behind); overlap(source, {start, end - start})) {
        fail(errc::buffer,
             "the source is an earlier step's result, which arrives only after the chain has left. Make two "
             "chains.");
    }
}

void chain_plan::add(const detail::operation& asked) {
    opened_region& on = current();
    transfer whole = translate(asked, on.put());
    on.check(whole);
    if (whole.reach == 0) return;
    if (whole.what.writes() && !asked.is_one_number) check_source(whole.source);
    if (whole.what.fetches() && whole.result.count == 1) {
        std::uint64_t& end = results_[whole.result.start];
        end = std::max(end, whole.result.start + whole.result.block);
    }
    if (asked.is_one_number) whole.source.start = address_of(keep(asked.operands));
    if (on.needs_adapter(whole.what) && !segments_.back().commands.empty()) segments_.emplace_back();
    if (is_direct(on) || on.needs_adapter(whole.what)) {
        return segments_.back().direct.push_back({&on, whole, std::nullopt});
    }

    add_command(on.fields().name(), whole.what, whole.there, whole.source, whole.result);
}

void chain_plan::add_notification(counter which) {
    opened_region& on = current();
    on.check(which);
    if (is_direct(on)) return segments_.back().direct.push_back({&on, {}, which});
    add_command(on.fields().name(), notify_action, {static_cast<std::uint64_t>(which), 1});
}

void chain_plan::check_room_for_event(std::size_t cost) const {
    if (event_cost_ + cost > inbox::budget) {
        fail(errc::size,
             "the events of a chain can have {} bytes, with {} counted for each on top of its data. Make "
             "several chains.",
             inbox::budget, inbox::cost_of_message(0));
    }
}

void chain_plan::add_immediate(immediate value, std::size_t bytes) {
    const packed_event packed = immediate_for(*group_, value, bytes);
    const std::size_t size = packed.bytes().size();
    add_command(current().addressee(), event_action, {0, size}, {address_of(keep(packed.bytes())), size});
    event_cost_ += inbox::cost_of_immediate;
}

void chain_plan::add_message(const_bytes message) {
    check_message(message);
    check_source({address_of(message.data()), message.size()});
    check_room_for_event(inbox::cost_of_message(message.size()));
    const packed_event packed{packed_event::kind::message, group_->members().rank(), message};
    const std::size_t size = packed.bytes().size();
    std::byte* kept = keep(packed.bytes());
    messages_.push_back({kept + size - message.size(), message});
    add_command(way_.mailbox(), event_action, {0, size}, {address_of(kept), size});
    event_cost_ += inbox::cost_of_message(message.size());
}

request chain_plan::issue(const segment& part) {
    for (const auto& [on, moves, notifies] : part.direct) {
        const auto& [what, there, reach, source, result, is_temporary] = moves;
        if (notifies) {
            on->notify(*notifies);
        } else if (there.count > 1 || source.count > 1 ||
                   !on->try_directly(what, there.start, reach, pointer_to(source.start),
                                     pointer_to(result.start))) {
            on->start(moves);
        }
        fence(std::memory_order_release);  // Pairs with the acquire of whoever sees a later step.
    }
    if (part.commands.empty()) return {};
    requester& via = way_.home();
    return request_access::make(via, via.issue_chain(part.guards, part.commands), fetches_);
}

request chain_plan::issue() {
    for (const auto& each : regions_) each->check_is_alive();
    for (const auto& [to, from] : messages_) copy_bytes(to, from.data(), from.size());
    for (const segment& part : std::span{segments_}.first(segments_.size() - 1)) issue(part).wait();
    return issue(segments_.back());
}

std::optional<request> chain_plan::post(deadline limit) {
    if (segments_.front().commands.empty()) return issue();
    return group_->with_credit(way_, event_cost_, limit, [&] { return issue(); });
}

}  // namespace farside::native
