#include "native/handles.hpp"
#include "native/waiting.hpp"

namespace farside {
namespace {

// A reply says only that something in its request was refused. Returns nothing at the deadline.
std::optional<bool> is_gone(requester& via, native::region_name name, deadline limit) {
    if (!native::await(limit, [&] { return via.has_room(); })) return std::nullopt;
    const carrier::ticket question = via.probe(name.id, name.start);
    // The target has just answered, so even a caller that polls gives it a moment.
    const deadline patience = std::max(limit.time(), deadline{std::chrono::milliseconds{100}}.time());
    if (!native::await(patience, [&] { return via.test(question, carrier::milestone::answered); })) {
        return std::nullopt;
    }
    return via.has_refusal(question) || via.failure() != nullptr;
}

}  // namespace

bool request::await(bool remotely, deadline limit) const {
    if (way_ == nullptr) {
        fence(std::memory_order_seq_cst);  // As in membership::flush().
        return true;
    }
    auto& via = *static_cast<carrier*>(way_);
    const carrier::ticket awaited{number_};
    const auto goal = remotely ? carrier::milestone::answered : carrier::milestone::source_is_free;
    via.expect_wait(awaited, goal);
    if (!native::await(limit, [&] { return via.test(awaited, goal); })) return false;
    via.check();
    if (!remotely) return true;
    std::optional<bool> is_refused = false;
    if (home_ == nullptr) {
        is_refused = static_cast<requester&>(via).has_refusal({carrier::ticket{start_}, awaited});
    } else if (via.has_refusal(awaited)) {
        is_refused = is_gone(*static_cast<requester*>(home_), {start_, region_id{region_}}, limit);
    }
    if (is_refused == true) native::fail_stale();
    return is_refused.has_value();
}

}  // namespace farside
