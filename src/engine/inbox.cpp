#include "engine/inbox.hpp"

#include <mutex>

#include "base/error.hpp"

namespace farside {
namespace {

std::int64_t cost_of(const event& queued) {
    const auto* message = std::get_if<message_event>(&queued);
    return static_cast<std::int64_t>(message != nullptr ? inbox::cost_of_message(message->data.size())
                                                        : inbox::cost_of_immediate);
}

rank origin_of(const event& queued) {
    return std::visit([](const auto& each) { return each.origin; }, queued);
}

}  // namespace

void inbox::count(rank origin, std::int64_t cost) {
    relaxed<std::int64_t>& word = in_use_[static_cast<std::size_t>(origin)];
    word.set(word.get() + cost);
}

bool inbox::deliver(byte_view packed) noexcept try {
    using enum packed_event::kind;
    if (packed.size() < sizeof(packed_event::header)) return false;
    const auto [what, origin] = load<packed_event::header>(packed.data());
    const byte_view body = packed.subspan(sizeof(packed_event::header));
    if (origin < 0 || origin >= origins_ || body.size() > max_message_bytes) return false;

    const std::lock_guard guard{lock_};
    if (what == collective || what == end_of_collectives) {
        if (what == end_of_collectives) ended_streams_.insert(origin);
        std::vector<std::byte>& stream = streams_[origin];
        stream.insert(stream.end(), body.begin(), body.end());
        has_streams_.set(true);
        return true;
    }
    if (in_use_[static_cast<std::size_t>(origin)].get() >= static_cast<std::int64_t>(budget)) return false;
    if (what == message) {
        events_.emplace_back(message_event{rank{origin}, {body.begin(), body.end()}});
    } else if (what == immediate && body.size() == sizeof(packed_event::immediate_body)) {
        const auto [value, bytes] = load<packed_event::immediate_body>(body.data());
        events_.emplace_back(immediate_event{rank{origin}, static_cast<farside::immediate>(value), bytes});
    } else {
        return false;
    }
    count(rank{origin}, cost_of(events_.back()));
    has_events_.set(true);
    return true;
} catch (const std::exception&) {
    die("out of memory for an event that has arrived. Free some, or raise the job's memory limit.");
}

std::optional<event> inbox::take() {
    if (!has_events_.get()) return std::nullopt;
    const std::lock_guard guard{lock_};
    if (events_.empty()) return std::nullopt;
    std::optional<event> oldest{std::move(events_.front())};
    events_.pop_front();
    count(origin_of(*oldest), -cost_of(*oldest));
    has_events_.set(!events_.empty());
    return oldest;
}

bool inbox::take_from_stream(int origin, std::span<std::byte> into) {
    if (!has_streams_.get()) return false;
    const std::lock_guard guard{lock_};
    const auto found = streams_.find(origin);
    if (found == streams_.end() || found->second.size() < into.size()) {
        if (!ended_streams_.contains(origin)) return false;
        fail(errc::network, "rank {} has failed in a collective call. See its error for the cause.", origin);
    }
    std::vector<std::byte>& stream = found->second;
    const auto end = stream.begin() + static_cast<std::ptrdiff_t>(into.size());
    std::copy(stream.begin(), end, into.begin());
    stream.erase(stream.begin(), end);
    if (stream.empty()) streams_.erase(found);
    has_streams_.set(!streams_.empty() || !ended_streams_.empty());
    return true;
}

}  // namespace farside
