// What outlasts a process that ends, or a descriptor that the program closes.
#include <gtest/gtest.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "agent/atomic_domain.hpp"
#include "base/error.hpp"
#include "transport/shm/arena_file.hpp"
#include "transport/shm/endpoint.hpp"
#include "transport/tcp/stream.hpp"

namespace farside {
namespace {

TEST(Descriptor, LeavesAloneWhatTheProgramHasPutInItsPlace) {
    std::array<int, 2> programs{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, programs.data()), 0);
    int number = -1;
    {
        const descriptor replaced = tcp::open_socket(AF_INET);
        number = dup2(programs[0], replaced.number());
        std::array<std::byte, 8> data{};
        EXPECT_EQ(tcp::write_some(replaced, data), -EBADF);
        EXPECT_EQ(write(programs[1], "y", 1), 1);
        EXPECT_EQ(tcp::read_some(replaced, data), -EBADF);
    }
    EXPECT_EQ(write(number, "x", 1), 1);
    std::array<char, 16> arrived{};
    EXPECT_EQ(read(programs[1], arrived.data(), arrived.size()), 1);
    for (const int each : {number, programs[0], programs[1]}) close(each);
}

TEST(Descriptor, IsTrustedOnlyForAMoment) {
    const descriptor closed{eventfd(0, 0)};
    EXPECT_EQ(closed.recently_checked_number(), closed.number());
    close(closed.number());
    usleep(25'000);  // Longer than two ticks of any kernel.
    EXPECT_EQ(closed.recently_checked_number(), -1);
}

TEST(Descriptor, DoesNotTakeTheNumberOfOneThatTheProgramHasClosed) {
    const descriptor closed{eventfd(0, 0)};
    close(closed.number());
    const descriptor next{eventfd(0, 0)};
    EXPECT_EQ(closed.checked_number(), -1);
    EXPECT_GE(next.checked_number(), 0);
}

// The child dies inside a stripe: first as its holder, and then as its favourite.
TEST(Stripes, OneThatADeadProcessHeldIsFreed) {
    void* shared =
        mmap(nullptr, sizeof(stripe_table), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    auto& table = *static_cast<stripe_table*>(shared);
    const atomic_domain own{&table, 0, table.take_seat(shm::arena_name::make())};
    for (const std::uint32_t streak : {0U, 2 * stripe::shortest_favoured_streak}) {
        const pid_t child = fork();
        if (child == 0) {
            const std::uint32_t seat = table.take_seat(shm::arena_name::make());
            const atomic_domain domain{&table, 0, seat,
                                       stripe_table::user_of(seat, stripe_table::role::caller)};
            for (std::uint32_t turn = 0; turn < streak; ++turn) stripe_holder{}.hold(domain, 0);
            stripe_holder holder;
            holder.hold(domain, 0);
            _exit(static_cast<int>(seat));
        }
        int status = 0;
        waitpid(child, &status, 0);
        EXPECT_EQ(WEXITSTATUS(status), 2);
        stripe_holder{}.hold(own, 0);
    }
    munmap(shared, sizeof table);
}

TEST(Fork, AChildFindsSegmentsWhateverOtherThreadsWereDoing) {
    const shm::arena::block block = shm::arena::instance().allocate(1);
    const std::jthread finder{[&](const std::stop_token& stop) {
        while (!stop.stop_requested()) shm::segment::find(block.get(), 1);
    }};
    for (int round = 0; round < 30; ++round) {
        const pid_t child = fork();
        if (child == 0) {
            ::alarm(10);
            _exit(shm::segment::find(block.get(), 1) ? 0 : 1);
        }
        int status = -1;
        waitpid(child, &status, 0);
        ASSERT_EQ(status, 0);
    }
}

TEST(ArenaFile, AllThatIsTouchedIsVisitedAndNoHole) {
    constexpr std::size_t bytes = 16 * mib;
    const descriptor file = shm::create_file(shm::arena_name::make(), bytes);
    const shm::segment whole{file.number(), 0, bytes, {}};
    madvise(whole.bytes().data(), bytes, MADV_NOHUGEPAGE);
    const std::span asked = whole.bytes().subspan(100, bytes - 200);
    std::ranges::fill(whole.bytes().first(6 * mib), std::byte{1});
    std::ranges::fill(whole.bytes().last(2 * mib), std::byte{1});
    std::size_t visited = 0;
    shm::for_each_touched(file, 100, asked, [&](std::span<std::byte> part) {
        EXPECT_TRUE(part.front() == std::byte{1} && part.back() == std::byte{1});
        visited += part.size();
    });
    EXPECT_EQ(visited, 8 * mib - 200);
}

TEST(Lobby, APlaceIsUsedAgainOnceItsOriginHasBeenDismissed) {
    shm::endpoint target;
    const shm::address where = target.own_address();
    const auto& lobby = *shm::arena::instance().view().hold<shm::lobby>(where.lobby_place);
    for (int origin = 0; origin < 3; ++origin) {
        const std::unique_ptr<link> line = target.link_to(where);
        line->connect();
        line->open_request();
        line->send(8, 8, link::sequel::awaits_reply, {});
        EXPECT_TRUE(target.serve([](byte_view, std::span<std::byte>) noexcept { return reply_tail{}; }));
        target.dismiss(where.name.process_id);
        EXPECT_FALSE(target.has_requests());
    }
    EXPECT_EQ(lobby.places_used.load(), 1);
}

}  // namespace
}  // namespace farside
