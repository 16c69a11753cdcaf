#include "engine/remote_peer.hpp"

#include <algorithm>

namespace farside {

void remote_peer::connect(std::chrono::nanoseconds grace) {
    if (is_connected_.load(std::memory_order_acquire)) return;
    const std::lock_guard guard{connecting_};
    if (is_connected_.load(std::memory_order_relaxed)) return;
    start_dialling();
    const std::int64_t start = now_ns();
    progress_.wait_until([&] { return adopt_links(), !connector_ || !rails().all().empty(); },
                         [](std::uint64_t /*round*/) {},
                         [&] { return hold_up{.words = "a connection to {}", .process = id_}; });
    if (rails().all().empty()) fail(errc::network, "{}", failure_);
    const std::int64_t end =
        now_ns() + std::max(grace.count(), std::min<std::int64_t>(now_ns() - start, 100'000'000));
    progress_.wait_until([&] { return adopt_links(), !connector_ || now_ns() > end; });
    is_connected_.store(true, std::memory_order_release);
}

void remote_peer::connect_all() {
    connect();
    progress_.wait_until([&] { return adopt_late_links(), !is_trying_.get(); });
}

void remote_peer::start_dialling() {
    if (!failure_.empty()) fail(errc::network, "{}", failure_);
    if (state_) return;
    auto made = std::make_unique<connection>(progress_, id_);
    connector_ = dial_();
    state_ = std::move(made);
}

bool remote_peer::try_connect() {
    if (is_connected_.load(std::memory_order_acquire)) return true;
    const std::unique_lock guard{connecting_, std::try_to_lock};
    if (!guard) return false;
    start_dialling();
    adopt_links();
    return !connector_ || !rails().all().empty();
}

void remote_peer::adopt_links() {
    if (!connector_) return;
    while (std::unique_ptr<link> made = connector_->take_link()) {
        state_->rails.add(std::make_unique<rail>(std::move(made), progress_, id_));
    }
    is_trying_.set(connector_->is_trying());
    if (is_trying_.get()) return;
    if (rails().all().empty()) failure_ = connector_->failure();
    connector_.reset();
}

void remote_peer::adopt_late_links() {
    if (!is_trying_.get()) return;
    const std::lock_guard guard{connecting_};
    adopt_links();
}

bool remote_peer::has_several_rails() {
    adopt_late_links();
    return rails().all().size() > 1;
}

const std::string* remote_peer::failure() const {
    for (const auto& each : rails().all()) {
        if (const std::string* cause = each->requests.failure()) return cause;
    }
    return nullptr;
}

void remote_peer::check_delivery() const {
    if (const std::string* cause = failure()) fail(errc::network, "{}", *cause);
}

void remote_peer::signal_on_every_rail(region_id region, std::size_t word,
                                       std::span<const std::uint64_t> values) const {
    for (const auto& each : rails().all()) {
        each->requests.signal(region, word, values, requester::then::goes_on);
    }
}

requester& remote_peer::home_rail(std::uint64_t turn) {
    using namespace std::chrono_literals;
    adopt_late_links();
    std::vector<rail*> good;
    for (const auto& each : rails().all()) {
        if (!each->is_slow.get()) good.push_back(each.get());
    }
    if (good.empty()) return rails().all().front()->requests;  // Another thread is changing the marks.
    const auto distance = [](const rail* each) { return each->line->declared().distance; };
    auto nearest = distance(good.front());
    for (const rail* each : good) nearest = std::min(nearest, distance(each));
    std::erase_if(good, [&](const rail* each) { return distance(each) > nearest; });
    const auto round_trip = [](const rail* each) { return each->line->declared().round_trip; };
    auto shortest = round_trip(good.front());
    for (const rail* each : good) shortest = std::min(shortest, round_trip(each));
    std::erase_if(good, [&](const rail* each) { return round_trip(each) > 2 * shortest + 50us; });
    return good[turn % good.size()]->requests;
}

// The peer may be using any of them.
void remote_peer::check_is_there() {
    connect();
    for (const auto& each : rails().all()) each->requests.check_peer_is_there();
}

bool remote_peer::has_working_link() {
    return state_ && std::ranges::any_of(rails().all(), [](const auto& each) {
               try {
                   return each->requests.check_peer_is_there(), true;
               } catch (const error&) {
                   return false;
               }
           });
}

void remote_peer::drain() {
    for (const auto& each : rails().all()) each->requests.drain();
}

}  // namespace farside
