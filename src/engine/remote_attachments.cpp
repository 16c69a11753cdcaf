#include "engine/remote_attachments.hpp"

namespace farside {

offset_range remote_attachments::known_at(std::uint64_t address) const {
    const auto after = sizes_.upper_bound(address);
    return after == sizes_.begin() ? offset_range{}
                                   : offset_range{std::prev(after)->first, std::prev(after)->second};
}

offset_range remote_attachments::nearest(std::uint64_t address) {
    constexpr std::size_t most_remembered = 1 << 16;
    if (const offset_range known = known_at(address); known.holds(address, 1)) return known;

    std::array<offset_range, 64> heard{};
    auto* bytes = reinterpret_cast<std::byte*>(heard.data());
    via_.wait(via_.issue(list_action, region_, address, sizeof heard, nullptr, bytes),
              carrier::milestone::answered);
    via_.check();
    if (sizes_.size() > most_remembered) forget();
    for (const auto& [start, size] : heard) {
        if (size == 0) break;
        if (const offset_range stale = known_at(start); stale.holds(start, 1)) sizes_.erase(stale.start);
        sizes_.erase(sizes_.lower_bound(start), sizes_.lower_bound(start + size));
        sizes_.emplace(start, size);
    }
    return known_at(address);
}

void remote_attachments::check(cursor there, std::size_t bytes) {
    there.walk(bytes, [&](const piece& part) {
        if (!ranges_cover(part, [&](std::uint64_t address) { return nearest(address); })) {
            fail_unattached(part.start, part.bytes());
        }
    });
}

}  // namespace farside
