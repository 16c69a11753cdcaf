#include "base/locks.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "agent/refusal_log.hpp"
#include "window/passing.hpp"

namespace farside {
namespace {

// As when a session asks for threads after the first window.
TEST(VisitedLock, ExcludesCallersThatBecomeConcurrentLater) {
    visited_lock lock;
    lock.lock();
    EXPECT_FALSE(lock.try_visit());
    lock.unlock();

    callers_are_concurrent.set(true);
    lock.lock();
    std::thread{[&] { EXPECT_FALSE(lock.try_lock() || lock.try_visit()); }}.join();
    lock.unlock();
    ASSERT_TRUE(lock.try_visit());
    EXPECT_FALSE(lock.try_lock() || lock.try_visit());
    lock.end_visit();
    callers_are_concurrent.set(false);
}

TEST(Passing, IsShutOutForTheFirstHalfOfEachDoubling) {
    constexpr std::int64_t long_wait_ns = std::int64_t{1} << 40;
    EXPECT_FALSE(admits_passers(now_ns() + long_wait_ns));
    for (const std::int64_t doubling : {long_wait_ns, 2 * long_wait_ns}) {
        EXPECT_FALSE(admits_passers(now_ns() - doubling - doubling / 4));
        EXPECT_TRUE(admits_passers(now_ns() - doubling - doubling / 2));
    }
}

TEST(RefusalLog, TellsEachRegionOnce) {
    constexpr std::array regions{region_id{0}, region_id{7}, region_id{(1 << 24) - 1}};
    refusal_log log;
    for (const region_id each : regions) log.watch(each);
    const verdict two = merged(refusal_for(regions[2]), with_refusal(refusal_for(regions[0]), regions[2]));
    log.note(two, 1);
    EXPECT_FALSE(log.take(regions[1]));
    EXPECT_TRUE(log.take(regions[0]) && log.take(regions[2]));
    EXPECT_FALSE(log.take(regions[0]));

    log.note(with_refusal(two, regions[1]), 3);
    log.forget(regions[0]);
    EXPECT_FALSE(log.take(regions[0]) || log.has_any_in(2, 2));
    EXPECT_TRUE(log.take(regions[1]) && log.take(regions[2]) && log.has_any_in(2, 3));
}

}  // namespace
}  // namespace farside
