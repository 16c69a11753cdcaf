#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <random>
#include <vector>

#include "agent/executor.hpp"
#include "base/error.hpp"
#include "engine/attachments.hpp"
#include "engine/rounds.hpp"
#include "engine/route_chooser.hpp"
#include "transport/shm/arena.hpp"

namespace farside {
namespace {

TEST(Text, BooleansAsPeopleTypeThem) {
    for (const char* yes : {"true", " TRUE\r\n", "Yes", "on", "1"}) EXPECT_EQ(parse_boolean(yes), true);
    for (const char* no : {"false", "No ", "OFF", "0"}) EXPECT_EQ(parse_boolean(no), false);
    for (const char* neither : {"", "2", "true false", "tru"}) {
        EXPECT_EQ(parse_boolean(neither), std::nullopt);
    }
}

TEST(Attachments, AreFoundInWhateverOrderTheyComeAndGo) {
    attachment_list list{};
    attachments own{list};
    std::array<bool, 100> is_attached{};
    std::mt19937 random{1};
    for (int round = 0; round < 3000; ++round) {
        const std::size_t changed = random() % is_attached.size();
        if (is_attached[changed]) {
            own.detach(16 * changed);
        } else {
            own.attach(16 * changed, 8);
        }
        is_attached[changed] = !is_attached[changed];
        for (std::size_t place = 0; place < is_attached.size(); ++place) {
            ASSERT_EQ(own.covers({16 * place, 8}), is_attached[place]);
            ASSERT_FALSE(own.covers({16 * place + 8, 1}));
        }
    }
}

// Runs all ranks' steps in lockstep, and returns how many times they had to wait for a message.
int rounds_until_all_know_all(const std::vector<int>& host_of) {
    using ranks = std::bitset<1024>;
    const int size = static_cast<int>(host_of.size());
    std::map<int, std::vector<int>> hosts;
    std::vector<int> leaders;
    for (int rank = 0; const int host : host_of) {
        if (hosts[host].empty()) leaders.push_back(rank);
        hosts[host].push_back(rank++);
    }
    struct runner {
        std::vector<step> steps;
        std::size_t done = 0;
        ranks known;
    };
    std::vector<runner> all;
    for (int rank = 0; const int host : host_of) {
        all.push_back({plan_steps(rank, hosts[host], leaders), 0, ranks{}.set(all.size())});
        ++rank;
    }
    std::map<std::tuple<int, int, step::phase, int>, ranks> arrived;
    int rounds = -1;
    for (bool has_told = true; has_told; ++rounds) {
        decltype(arrived) sent;
        for (int rank = 0; runner & each : all) {
            for (; each.done < each.steps.size(); ++each.done) {
                const step& next = each.steps[each.done];
                const auto message = arrived.find({next.rank, rank, next.part, next.round});
                if (next.tells) {
                    sent[{rank, next.rank, next.part, next.round}] = each.known;
                } else if (message != arrived.end()) {
                    each.known |= message->second;
                } else {
                    break;
                }
            }
            ++rank;
        }
        has_told = !sent.empty();
        arrived.merge(sent);
    }
    for (const runner& each : all) {
        EXPECT_EQ(each.done, each.steps.size());
        EXPECT_EQ(static_cast<int>(each.known.count()), size);
    }
    return rounds;
}

TEST(Rounds, AreThoseOfOneHostAndOfTheLeadersAndOneMore) {
    const auto in_blocks = [](int ranks, int per_host) {
        std::vector<int> host_of(static_cast<std::size_t>(ranks));
        for (int rank = 0; int& host : host_of) host = rank++ / per_host;
        return host_of;
    };
    EXPECT_EQ(rounds_until_all_know_all({0}), 0);
    EXPECT_EQ(rounds_until_all_know_all(in_blocks(7, 7)), 3);
    EXPECT_EQ(rounds_until_all_know_all(in_blocks(5, 1)), 3);
    EXPECT_EQ(rounds_until_all_know_all(in_blocks(8, 2)), 1 + 2 + 1);
    EXPECT_EQ(rounds_until_all_know_all(in_blocks(32, 4)), 2 + 3 + 1);
    EXPECT_EQ(rounds_until_all_know_all(in_blocks(128, 8)), 3 + 4 + 1);
    EXPECT_EQ(rounds_until_all_know_all(in_blocks(1000, 24)), 5 + 6 + 1);
    EXPECT_LE(rounds_until_all_know_all({2, 0, 1, 0, 0, 2, 0, 0, 3}), 3 + 2 + 1);
}

TEST(Arena, BlocksAreZeroedAlignedAndApart) {
    shm::arena& arena = shm::arena::instance();
    std::mt19937 random{1};
    std::vector<std::pair<shm::arena::block, std::size_t>> live(50);
    for (int round = 0; round < 3000; ++round) {
        const std::size_t slot = random() % live.size();
        auto& [block, size] = live[slot];
        const auto mark = std::byte(slot + 1);
        ASSERT_EQ(std::count(block.get(), block.get() + size, mark), size);
        size = 1 + random() % (round % 20 == 0 ? 3 * mib : 9000);
        const std::size_t alignment = std::size_t{1} << random() % 15;
        block = arena.allocate(size, alignment);
        ASSERT_EQ(address_of(block.get()) % alignment, 0);
        ASSERT_EQ(std::count(block.get(), block.get() + size, std::byte{0}), size);
        std::fill_n(block.get(), size, mark);
    }
}

TEST(Arena, KeepsWhatIsAskedForAgainAndAgainButTouchesNoMore) {
    constexpr std::size_t bytes = 20 * mib;
    constexpr std::size_t touched = 6 * mib;
    shm::arena own;
    const auto resident_after_use = [&](std::size_t size) {
        std::byte* block = own.allocate(size).release();
        for (std::byte* part : {block + 100, block + size - touched / 2}) {
            EXPECT_EQ(std::count(part, part + touched / 2, std::byte{0}), touched / 2);
            std::fill_n(part, touched / 2, std::byte{1});
        }
        own.release(block);
        struct stat file {};
        fstat(own.view().name().descriptor, &file);
        return static_cast<std::size_t>(file.st_blocks) * 512;
    };
    EXPECT_LT(resident_after_use(bytes), touched / 2);
    for (int round = 0; round < 10; ++round) resident_after_use(bytes);
    const std::size_t kept = resident_after_use(bytes);
    EXPECT_GE(kept, touched);
    EXPECT_LT(kept, bytes * 3 / 4);
    EXPECT_LT(resident_after_use(100 * mib), kept + touched / 2);
}

TEST(Arena, AViewChecksWhoseMemoryItMaps) {
    shm::arena& arena = shm::arena::instance();
    const auto block = arena.allocate(40 * mib);
    block.get()[39 * mib] = std::byte{7};
    shm::arena_name name = arena.view().name();
    EXPECT_EQ(*shm::arena_view{name}.hold(arena.locate(block.get() + 39 * mib, 1)), std::byte{7});
    EXPECT_EQ(arena.locate(&name, 1), shm::place::nowhere);
    ++name.process_id;
    EXPECT_THROW(shm::arena_view{name}, error);
}

TEST(Executor, RefusesWhatLiesOutsideTheRegion) {
    std::array<std::uint64_t, 6> memory{};
    const exposure region{{{address_of(&memory[1])}, {0, 4 * sizeof memory[0]}}};
    const auto run = [](action what, region_id key, const piece& there) {
        std::vector<std::byte> request(command::size_for(there) + there.bytes(), std::byte{1});
        command::write(request.data(), what, key, there);
        std::array<std::byte, sizeof(verdict)> reply{};
        execute(request, reply);
        return load<verdict>(reply.data());
    };
    for (const piece outside :
         {piece{32, 8}, piece{25, 8}, piece{0, 40}, piece{0 - std::uint64_t{8}, 8}, piece{0, 8, 2, 32},
          piece{0, 8, 2, -8}, piece{0, 8, 5, std::int64_t{1} << 62}}) {
        EXPECT_EQ(run(put_action, region.key(), outside), refusal_for(region.key()));
    }
    EXPECT_EQ(run(put_action, region_id{999}, {0, 8}), refusal_for(region_id{999}));
    EXPECT_EQ(run(signal_action, region.key(), {0, 8}), refusal_for(region.key()));
    EXPECT_EQ(memory, decltype(memory){});
    EXPECT_EQ(run(put_action, region.key(), {24, 8}), verdict::done);
    EXPECT_EQ(memory[4], 0x0101010101010101);
}

TEST(Executor, RefusesCommandsThatNoRequesterWrites) {
    std::array<std::uint64_t, 4> memory{};
    const exposure region{{{address_of(memory.data()), {}, true}, {0, sizeof memory}}};
    const auto run = [&](action what, std::size_t bytes, std::size_t source_bytes) {
        std::vector<std::byte> request(sizeof(command) + source_bytes, std::byte{1});
        command::write(request.data(), what, region.key(), {0, bytes});
        std::vector<std::byte> reply(sizeof(verdict));
        execute(request, reply);
        return load<verdict>(reply.data());
    };
    EXPECT_EQ(run(put_action, 8, 0), verdict::malformed);
    EXPECT_EQ(run(get_action, 8, 0), verdict::malformed);
    EXPECT_EQ(run({opcode::accumulate, reduction::no_op, {scalar::uint64}}, 8, 0), verdict::malformed);
    EXPECT_EQ(run({opcode::accumulate, reduction::bit_and, {scalar::float64}}, 8, 8), verdict::malformed);
    EXPECT_EQ(run({opcode::accumulate, reduction::sum, {scalar::uint64}}, 12, 16), verdict::malformed);
    EXPECT_EQ(run({opcode{200}}, 8, 8), verdict::malformed);
    EXPECT_EQ(memory, decltype(memory){});
}

TEST(Executor, TakesAListOfRowsWholeOrNotAtAll) {
    std::array<std::uint64_t, 6> memory{};
    const auto stripes = std::make_unique<stripe_table>();
    const exposure region{{{address_of(&memory[1]), {stripes.get()}}, {0, 4 * sizeof memory[0]}}};
    const auto run = [&](action what, std::vector<listed_row> rows, std::size_t missing = 0) {
        const row_list there{8, rows, 16};
        std::vector<std::byte> request(command::size_for(there) + padded(there.bytes()), std::byte{1});
        std::ranges::copy(rows, command::rows_of(request.data()));
        command::write(request.data(), what, region.key(), there);
        std::array<std::byte, sizeof(verdict)> reply{};
        execute(byte_view{request}.first(request.size() - missing), reply);
        return load<verdict>(reply.data());
    };
    const action add{opcode::accumulate, reduction::sum, {scalar::uint64}};
    constexpr std::uint64_t minus_8 = 0 - std::uint64_t{8};
    EXPECT_EQ(run(put_action, {{0, 8}, {17, 8}}), refusal_for(region.key()));
    EXPECT_EQ(run(put_action, {{0, 8}, {minus_8 - 1, 8}}), refusal_for(region.key()));
    EXPECT_EQ(run(put_action, {{0, 16}, {16, 8}}), verdict::malformed);
    EXPECT_EQ(run(put_action, {{0, 8}}), verdict::malformed);
    EXPECT_EQ(run(put_action, {{0, 8}, {16, 8}}, 8), verdict::malformed);
    EXPECT_EQ(run(strong_put_action, {{0, 8}, {16, 8}}), verdict::malformed);
    EXPECT_EQ(run(event_action, {{0, 16}}), verdict::malformed);
    EXPECT_EQ(run(add, {{0, 4}, {8, 12}}), verdict::malformed);
    EXPECT_EQ(memory, decltype(memory){});
    EXPECT_EQ(run(add, {{16, 8}, {minus_8, 8}}), verdict::done);
    constexpr std::uint64_t ones = 0x0101010101010101;
    EXPECT_EQ(memory, (decltype(memory){0, ones, 0, 0, ones, 0}));
}

// An origin's library refuses these by itself, so only here does the target's own check show.
TEST(Executor, EnforcesTheAccessFlagsAndTheStartOfTheRange) {
    constexpr std::uint64_t start = 1 << 20;
    std::array<std::uint64_t, 4096> memory{};
    const auto stripes = std::make_unique<stripe_table>();
    std::array<tally, 1> tallies{};
    const exposure region{{.memory = {address_of(memory.data()) - start, {stripes.get()}},
                           .range = {start, sizeof memory},
                           .allowed = {permissions::bit_of(opcode::get)},
                           .tallies = tallies}};
    std::vector<std::byte> request;
    const auto run = [&](action what, std::uint64_t offset, std::size_t bytes) {
        request.assign(command::size_for({offset, bytes}) + padded(what.source_bytes(bytes)), std::byte{1});
        command::write(request.data(), what, region.key(), {offset, bytes});
        std::vector<std::byte> reply(sizeof(verdict) + (what.fetches() ? bytes : 0));
        execute(request, reply);
        return load<verdict>(reply.data()) == verdict::done;
    };
    for (const std::size_t bytes : {std::size_t{8}, sizeof memory}) {
        EXPECT_TRUE(run(get_action, start, bytes));
        EXPECT_FALSE(run(get_action, start - 8, bytes));
        EXPECT_FALSE(run({opcode::accumulate, reduction::sum, {scalar::uint64}}, start, bytes));
        EXPECT_FALSE(run({opcode::fetch_accumulate, reduction::no_op, {scalar::uint64}}, start, bytes));
        EXPECT_FALSE(run(strong_put_action, start, bytes));
        EXPECT_FALSE(run(put_action, start, bytes));
    }
    EXPECT_TRUE(place_put(byte_view{request}.first(command::max_size), request.size()).empty());
    EXPECT_FALSE(run(notify_action, 0, 1) || run(notify_action, start + 1, 1) || run(call_action, 0, 8) ||
                 run(event_action, start, 8));
    EXPECT_TRUE(run(notify_action, start, 1));
    EXPECT_EQ(tallies[0].read(), 1);
    EXPECT_EQ(memory, decltype(memory){});
}

TEST(RouteChooser, FollowsTheFasterRouteWhenThatChanges) {
    route_chooser chooser;
    for (const bulk_route faster : {bulk_route::requests, bulk_route::direct, bulk_route::requests}) {
        int right = 0;
        for (int transfer = 0; transfer < 2000; ++transfer) {
            const bulk_route chosen = chooser.choose();
            const int nanoseconds = chosen == bulk_route::direct ? 150 : faster == chosen ? 80 : 600;
            chooser.record(chosen, std::chrono::nanoseconds{nanoseconds}, 1000);
            right += chosen == faster ? 1 : 0;
        }
        EXPECT_GT(right, 1800);
    }
}

}  // namespace
}  // namespace farside
