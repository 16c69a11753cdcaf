// What outlasts a process that ends, or a descriptor that the program closes.
#include <gtest/gtest.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/atomic_domain.hpp"
#include "base/error.hpp"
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
    usleep(1000);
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
