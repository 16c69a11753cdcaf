#include "engine/rail.hpp"

namespace farside {
namespace {

std::unique_ptr<link> offloaded(std::unique_ptr<link> raw, offload*& adapter) {
    if (const rdma_capabilities can = raw->declared().rdma;
        !can.has_write && !can.has_read && !can.has_atomics) {
        return raw;
    }
    auto made = std::make_unique<offload>(std::move(raw));
    adapter = made.get();
    return made;
}

}  // namespace

rail::rail(std::unique_ptr<link> made, progress& waiting)
    : line{offloaded(std::move(made), adapter)}, requests{*line, waiting} {}

void rail::introduce(const distant_region& region) {
    if (adapter == nullptr) return;
    const std::uint8_t theirs = line->declared().peer_adapter;
    const enrolment_wish wish{theirs, region.origin};
    enrolment granted;
    const carrier::ticket asked =
        requests.issue(enrol_action, region.id, region.range.start, sizeof granted,
                       reinterpret_cast<const std::byte*>(&wish), reinterpret_cast<std::byte*>(&granted));
    requests.wait(asked, carrier::milestone::answered);
    requests.check();
    // A stale key must not make the link forget the region that has its id now.
    if (granted.key == memory_key::none && region.range.start != 0) return;
    const auto paused = requests.pause();
    adapter->learn(region.id, {region.range, granted, region.allowed, region.atomics.takes(theirs)});
}

}  // namespace farside
