#include "engine/attachments.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace farside {
namespace {

TEST(Attachments, MayOverlapAndEachLiesInOneRange) {
    attachment_list list{};
    attachments own{list};
    std::multiset<std::pair<std::uint64_t, std::uint64_t>> attached;
    std::mt19937 random{1};
    constexpr std::uint64_t addresses = 100;
    for (int round = 0; round < 2000; ++round) {
        std::vector<offset_range> before;
        before.reserve(attached.size());
        for (const auto& [start, size] : attached) before.push_back(own.range_at(start));

        std::vector<std::uint64_t> ended;
        if (const std::size_t pick = random() % 24; pick < attached.size()) {
            const std::uint64_t start = std::next(attached.begin(), static_cast<long>(pick))->first;
            attached.erase(attached.lower_bound({start, 0}));
            if (const auto changed = own.detach(start)) ended.push_back(*changed);
        } else {
            const auto [start, size] = *attached.emplace(random() % (addresses - 16), 1 + random() % 16);
            ended = own.attach(start, size);
        }

        for (const auto& [start, size] : attached) ASSERT_TRUE(own.range_at(start).holds(start, size));
        for (std::uint64_t at = 0; at < addresses; ++at) {
            const auto holds = [&](const auto& each) { return at - each.first < each.second; };
            ASSERT_EQ(own.covers({at, 1}), std::ranges::any_of(attached, holds));
        }
        for (const offset_range old : before) {
            const offset_range now = own.range_at(old.start);
            ASSERT_EQ(std::ranges::count(ended, old.start), now.start != old.start || now.size != old.size);
        }
    }
}

}  // namespace
}  // namespace farside
