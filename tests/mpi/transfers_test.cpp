#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "support.hpp"

namespace {

std::vector<std::uint8_t> pattern(std::size_t size, int salt) {
    std::vector<std::uint8_t> bytes(size);
    for (std::size_t at = 0; at < size; ++at) {
        bytes[at] = static_cast<std::uint8_t>(at % 251 + at / 4093 + static_cast<std::size_t>(salt));
    }
    return bytes;
}

// The sizes lie on both sides of each point where a transfer takes another path. Each large one is repeated,
// because the routes take turns at first.
TEST_P(EveryFlavor, PutAndGetMoveExactlyTheirBytes) {
    constexpr std::size_t margin = 64;
    const test_window window{GetParam(), 1'300'000};
    int salt = 0;
    for (const int size : {1,    7,    8,     9,     16,    17,    33,      255,     256,       1025,
                           7100, 8192, 16500, 32767, 32768, 32769, 1048575, 1048576, 1'200'001, 1'200'002}) {
        const auto bytes = static_cast<std::size_t>(size);
        const std::size_t offset = margin + static_cast<std::size_t>(++salt);
        const auto sent = pattern(bytes, world_rank() + salt);
        std::vector<std::uint8_t> back(bytes + 2, 0xee);
        {
            const lock_all_epoch epoch{window};
            MPI_Put(sent.data(), size, MPI_BYTE, next_rank(), window.at(next_rank(), offset), size, MPI_BYTE,
                    window);
            MPI_Win_flush(next_rank(), window);
            MPI_Get(&back[1], size, MPI_BYTE, next_rank(), window.at(next_rank(), offset), size, MPI_BYTE,
                    window);
        }
        ASSERT_TRUE(std::equal(sent.begin(), sent.end(), &back[1]) && back.front() == 0xee &&
                    back.back() == 0xee)
            << size;
        window.locally([&] {
            auto expected = pattern(bytes, previous_rank() + salt);
            expected.insert(expected.begin(), offset, 0);
            expected.insert(expected.end(), margin, 0);
            ASSERT_EQ(std::memcmp(window.memory().data(), expected.data(), expected.size()), 0) << size;
            std::fill_n(window.memory().begin(), expected.size(), std::byte{0});
        });
    }
}

// Rank 1 waits in the barrier, and so takes a share of each transfer.
TEST_P(EveryFlavor, LargeAccumulatesAreAppliedOnceWhileTheTargetHelps) {
    constexpr int count = 300'001;
    constexpr int rounds = 6;
    const test_window window{GetParam(), (count + 1) * sizeof(double)};
    std::vector<double> operands(count);
    std::iota(operands.begin(), operands.end(), 1);
    const int target = world_size() - 1;
    for (int round = 0; round < rounds && world_rank() == 0; ++round) {
        std::vector<double> fetched(count);
        const MPI_Aint at = window.at(target, 4);  // Elements straddle the boundaries of granules.
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
        MPI_Accumulate(operands.data(), count, MPI_DOUBLE, target, at, count, MPI_DOUBLE,
                       round == 0 ? MPI_REPLACE : MPI_SUM, window);
        MPI_Get_accumulate(operands.data(), count, MPI_DOUBLE, fetched.data(), count, MPI_DOUBLE, target, at,
                           count, MPI_DOUBLE, round == rounds - 1 ? MPI_NO_OP : MPI_SUM, window);
        MPI_Win_unlock(target, window);
        for (std::size_t index = 0; index < count; ++index) {
            ASSERT_EQ(fetched[index], operands[index] * (2 * round + 1));
        }
    }
    barrier();
}

TEST_P(EveryFlavor, LongRowsLeaveTheirGapsAndMayEndEarly) {
    constexpr int length = 140'001;
    constexpr int stride = length + 2;
    constexpr int sent = 2 * length + 5;
    const test_window window{GetParam(), 3 * stride * sizeof(long)};
    MPI_Datatype rows = MPI_DATATYPE_NULL;
    MPI_Type_vector(3, length, stride, MPI_LONG, &rows);
    MPI_Type_commit(&rows);
    std::vector<long> source(3 * std::size_t{length});
    std::vector<long> fetched(source.size());
    std::iota(source.begin(), source.end(), 1);
    const int to = next_rank();
    MPI_Win_fence(0, window);
    MPI_Put(source.data(), sent, MPI_LONG, to, window.at(to), 1, rows, window);
    MPI_Win_fence(0, window);
    MPI_Get_accumulate(source.data(), 3 * length, MPI_LONG, fetched.data(), 3 * length, MPI_LONG, to,
                       window.at(to), 1, rows, MPI_SUM, window);
    MPI_Win_fence(0, window);
    std::vector<long> expected(3 * std::size_t{stride});
    for (std::size_t index = 0; index < source.size(); ++index) {
        expected[index / length * stride + index % length] = source[index] * (index < sent ? 2 : 1);
    }
    std::fill(source.begin() + sent, source.end(), 0);
    EXPECT_TRUE(fetched == source);
    EXPECT_TRUE(std::ranges::equal(window.memory<long>(), expected));
    MPI_Type_free(&rows);
}

TEST_P(EveryFlavor, StructsOfMixedTypesAndAbsoluteAddresses) {
    struct record {
        char tag;
        double weight;
        std::array<short, 3> sides;
    };
    const test_window window{GetParam(), 3 * sizeof(record)};
    std::array<record, 3> sent{{{'a', 1.5, {1, 2, 3}}, {'b', 2.5, {4, 5, 6}}, {'c', 3.5, {7, 8, 9}}}};
    const std::array lengths{1, 1, 3};
    const std::array<MPI_Aint, 3> offsets{offsetof(record, tag), offsetof(record, weight),
                                          offsetof(record, sides)};
    const std::array<MPI_Datatype, 3> parts{MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Datatype absolute = MPI_DATATYPE_NULL;
    MPI_Aint address = 0;
    MPI_Get_address(sent.data(), &address);
    MPI_Type_create_struct(3, lengths.data(), offsets.data(), parts.data(), &type);
    MPI_Type_create_hindexed_block(1, 3, &address, type, &absolute);
    MPI_Type_commit(&type);
    MPI_Type_commit(&absolute);
    MPI_Win_fence(0, window);
    MPI_Put(MPI_BOTTOM, 1, absolute, next_rank(), window.at(next_rank()), 3, type, window);
    MPI_Win_fence(0, window);
    std::array<std::byte, sizeof sent> expected{};
    for (const std::ptrdiff_t at : typemap_of(type, 3)) {
        expected[static_cast<std::size_t>(at)] = std::as_bytes(std::span{sent})[static_cast<std::size_t>(at)];
    }
    EXPECT_EQ(std::memcmp(window.memory().data(), expected.data(), expected.size()), 0);
    MPI_Type_free(&type);
    MPI_Type_free(&absolute);
}

TEST_P(EveryFlavor, AShorterOriginFillsTheStartOfTheTarget) {
    const test_window window{GetParam(), 4 * sizeof(int)};
    const std::array sent{5, 6};
    std::array fetched{-1, -1, -1, -1, -1};
    const MPI_Aint at = window.at(next_rank());
    MPI_Win_fence(0, window);
    MPI_Put(sent.data(), 2, MPI_INT, next_rank(), at, 4, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Get_accumulate(sent.data(), 1, MPI_INT, fetched.data(), 5, MPI_INT, next_rank(), at, 4, MPI_INT,
                       MPI_SUM, window);
    MPI_Win_fence(0, window);
    EXPECT_EQ(fetched, (std::array{5, 6, 0, 0, -1}));
    EXPECT_EQ(window.memory<int>()[0], 10);
    EXPECT_EQ(window.memory<int>()[1], 6);
}

TEST_P(EveryFlavor, NullTargetsDoNothing) {
    const test_window window{GetParam(), sizeof(int)};
    int value = 7;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, MPI_PROC_NULL, 0, window);
    MPI_Put(&value, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window);
    MPI_Rget(&value, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window, &request);
    EXPECT_NE(request, MPI_REQUEST_NULL);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush(MPI_PROC_NULL, window);
    MPI_Win_unlock(MPI_PROC_NULL, window);
    EXPECT_EQ(value, 7);
    window.locally([&] { EXPECT_EQ(window.memory<int>()[0], 0); });
}

TEST(Transfers, DisplacementsAreInTheTargetsUnit) {
    std::vector<int> memory(64);
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_create(memory.data(), 64 * sizeof(int), (world_rank() + 1) * 4, MPI_INFO_NULL, MPI_COMM_WORLD,
                   &win);
    expect_served(win);
    const int value = 9;
    MPI_Win_fence(0, win);
    MPI_Put(&value, 1, MPI_INT, next_rank(), 3, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    EXPECT_EQ(memory[3 * static_cast<std::size_t>(world_rank() + 1)], 9);
    MPI_Win_free(&win);
}

TEST(Transfers, AWindowMayBeTheWholeAddressSpace) {
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_create(MPI_BOTTOM, MPI_Aint{1} << 62, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    expect_served(win);
    int cell = 0;
    const int value = 9;
    MPI_Aint address = 0;
    MPI_Get_address(&cell, &address);
    MPI_Sendrecv_replace(&address, 1, MPI_AINT, previous_rank(), 0, next_rank(), 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    MPI_Win_fence(0, win);
    MPI_Put(&value, 1, MPI_INT, next_rank(), address, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    EXPECT_EQ(cell, 9);
    MPI_Win_free(&win);
}

TEST(Transfers, AFreedTypesHandleMayComeBackAsAnotherType) {
    const test_window window{flavor::allocated, 64 * sizeof(int)};
    const lock_all_epoch epoch{window};
    std::iota(window.memory<int>().begin(), window.memory<int>().end(), 0);
    for (int stride = 1; stride < 20; ++stride) {
        MPI_Datatype type = MPI_DATATYPE_NULL;
        std::array<int, 2> got{};
        MPI_Type_vector(2, 1, stride, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Get(got.data(), 2, MPI_INT, world_rank(), 0, 1, type, window);
        MPI_Type_free(&type);
        MPI_Win_flush(world_rank(), window);
        EXPECT_EQ(got[1], stride);
    }
}

// An adapter that kept the old key would go on using the old pages.
TEST(Transfers, MemoryMayBeAttachedAgainAtTheSameAddress) {
    constexpr std::size_t bytes = 1 << 16;
    const auto map = [](void* at) {
        return mmap(at, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | (at != nullptr ? MAP_FIXED : 0), -1, 0);
    };
    const test_window window{flavor::dynamic, 8};
    auto* const cells = static_cast<long*>(map(nullptr));
    std::vector<MPI_Aint> starts(static_cast<std::size_t>(world_size()));
    MPI_Allgather(&cells, 1, MPI_AINT, starts.data(), 1, MPI_AINT, MPI_COMM_WORLD);
    const MPI_Aint there = starts[static_cast<std::size_t>(next_rank())];
    const lock_all_epoch epoch{window};
    for (long round = 1; round <= 8; ++round) {
        cells[4] = -round;
        MPI_Win_attach(window, cells, static_cast<MPI_Aint>(bytes >> round % 2));
        barrier();
        long seen = 0;
        for (int index = 0; index < 4; ++index) {
            MPI_Put(&round, 1, MPI_LONG, next_rank(), there + 8 * index, 1, MPI_LONG, window);
            MPI_Get(&seen, 1, MPI_LONG, next_rank(), there + 8 * 4, 1, MPI_LONG, window);
            MPI_Win_flush(next_rank(), window);
            EXPECT_EQ(seen, -round);
        }
        barrier();
        MPI_Win_sync(window);
        EXPECT_EQ(std::count(cells, cells + 4, round), 4);
        MPI_Win_detach(window, cells);
        map(cells);
    }
    munmap(cells, bytes);
}

TEST(Transfers, MemoryStaysAttachedUntilAllThatOverlapItAreDetached) {
    std::array<long, 4> memory{};
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Aint address = 0;
    MPI_Get_address(memory.data(), &address);
    MPI_Sendrecv_replace(&address, 1, MPI_AINT, previous_rank(), 0, next_rank(), 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    // Puts a one into each word, and gives those that have got it.
    const auto writable = [&] {
        const long one = 1;
        memory = {};
        for (MPI_Aint word = 0; word < std::ssize(memory); ++word) {
            barrier();
            MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, win);
            const int code = MPI_Put(&one, 1, MPI_LONG, next_rank(), address + 8 * word, 1, MPI_LONG, win);
            const int at_unlock = MPI_Win_unlock(next_rank(), win);
            barrier();
            EXPECT_EQ(class_of(code != MPI_SUCCESS ? code : at_unlock),
                      memory[static_cast<std::size_t>(word)] == 1 ? MPI_SUCCESS : MPI_ERR_RMA_RANGE);
        }
        return memory;
    };
    using words = std::array<long, 4>;
    EXPECT_EQ(MPI_Win_attach(win, memory.data(), 24), MPI_SUCCESS);
    EXPECT_EQ(MPI_Win_attach(win, memory.data(), 24), MPI_SUCCESS);
    EXPECT_EQ(writable(), (words{1, 1, 1, 0}));
    EXPECT_EQ(MPI_Win_attach(win, &memory[2], 16), MPI_SUCCESS);
    EXPECT_EQ(MPI_Win_detach(win, memory.data()), MPI_SUCCESS);
    EXPECT_EQ(writable(), (words{1, 1, 1, 1}));
    EXPECT_EQ(MPI_Win_detach(win, memory.data()), MPI_SUCCESS);
    EXPECT_EQ(writable(), (words{0, 0, 1, 1}));
    EXPECT_EQ(MPI_Win_detach(win, &memory[2]), MPI_SUCCESS);
    EXPECT_EQ(writable(), words{});
    MPI_Win_free(&win);
}

// A header and records, in blocks that each have a header too. The records are short or listed.
TEST_P(EveryFlavor, TypesWithLongRepeatedParts) {
    std::vector<MPI_Datatype> made;
    const auto with_header = [&](MPI_Datatype part, int copies) {
        const std::array lengths{1, copies};
        const std::array<MPI_Aint, 2> starts{0, 8};
        const std::array<MPI_Datatype, 2> members{MPI_INT, part};
        MPI_Type_create_struct(2, lengths.data(), starts.data(), members.data(), &made.emplace_back());
        MPI_Type_commit(&made.back());
        return made.back();
    };
    for (const int fields : {2, 40}) {
        std::vector<int> lengths;
        std::vector<int> starts;
        for (int field = 0; field < fields; ++field) {
            lengths.push_back(1 + field % 2);
            starts.push_back(3 * field);
        }
        MPI_Type_indexed(fields, lengths.data(), starts.data(), MPI_INT, &made.emplace_back());
        MPI_Datatype type = with_header(with_header(made.back(), 5000 / fields), 3);
        const std::vector<std::ptrdiff_t> bytes = typemap_of(type);
        const auto count = static_cast<int>(bytes.size() / sizeof(int));
        const test_window window{GetParam(), static_cast<std::size_t>(bytes.back() + 1)};
        std::vector<int> packed(bytes.size() / sizeof(int));
        std::vector<int> expected(window.memory<int>().size());
        for (std::size_t index = 0; index < packed.size(); ++index) {
            packed[index] = static_cast<int>(index + 1);
            expected[static_cast<std::size_t>(bytes[index * sizeof(int)]) / sizeof(int)] = 2 * packed[index];
        }
        std::vector<int> got(expected.size());
        const int to = next_rank();
        MPI_Win_fence(0, window);
        MPI_Put(packed.data(), count, MPI_INT, to, window.at(to), 1, type, window);
        MPI_Win_fence(0, window);
        MPI_Accumulate(packed.data(), count, MPI_INT, to, window.at(to), 1, type, MPI_SUM, window);
        MPI_Win_fence(0, window);
        MPI_Get(got.data(), 1, type, to, window.at(to), 1, type, window);
        MPI_Win_fence(0, window);
        EXPECT_TRUE(std::ranges::equal(window.memory<int>(), expected));
        EXPECT_TRUE(got == expected);
    }
    for (MPI_Datatype& each : made) MPI_Type_free(&each);
}

TEST(Transfers, OneDatatypeMaySpanAttachments) {
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    expect_served(win);
    std::array<int, 3> plain{};
    int* mapped = nullptr;
    MPI_Alloc_mem(sizeof(int), MPI_INFO_NULL, &mapped);
    std::array<MPI_Aint, 3> own{};
    std::array<MPI_Aint, 3> theirs{};
    const std::array cells{&plain[2], mapped, plain.data()};
    for (std::size_t index = 0; index < cells.size(); ++index) {
        MPI_Win_attach(win, cells[index], sizeof(int));
        MPI_Get_address(cells[index], &own[index]);
    }
    MPI_Sendrecv(own.data(), 3, MPI_AINT, previous_rank(), 0, theirs.data(), 3, MPI_AINT, next_rank(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Datatype scattered = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed_block(3, 1, theirs.data(), MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    const std::array sent{1, 2, 3};
    MPI_Win_fence(0, win);
    MPI_Accumulate(sent.data(), 3, MPI_INT, next_rank(), 0, 1, scattered, MPI_REPLACE, win);
    MPI_Accumulate(&sent[2], 1, MPI_INT, next_rank(), theirs[1], 1, MPI_INT, MPI_PROD, win);
    MPI_Win_fence(0, win);
    EXPECT_EQ(plain, (std::array{3, 0, 1}));
    EXPECT_EQ(*mapped, 6);
    MPI_Type_free(&scattered);
    MPI_Win_free(&win);
    MPI_Free_mem(mapped);
}

TEST(LargeCounts, EveryCallHasItsLargeForm) {
    const MPI_Count one = 1;
    MPI_Datatype type = MPI_LONG;
    auto sum = MPI_SUM;
    MPI_Info info = MPI_INFO_NULL;
    MPI_Comm comm = MPI_COMM_WORLD;
    const MPI_Aint size = 4 * sizeof(long);
    const MPI_Aint unit = sizeof(long);
    for (const std::string maker : {"MPI_Win_allocate_c", "MPI_Win_allocate_shared_c", "MPI_Win_create_c"}) {
        if (maker == "MPI_Win_allocate_shared_c" && world_spans_hosts()) continue;
        std::array<long, 4> own{};
        long* memory = own.data();
        MPI_Win win = MPI_WIN_NULL;
        if (maker == "MPI_Win_create_c") {
            call_by_name(maker.c_str(), memory, size, unit, info, comm, &win);
        } else {
            call_by_name(maker.c_str(), size, unit, info, comm, &memory, &win);
        }
        expect_served(win);
        MPI_Aint found_size = 0;
        MPI_Aint found_unit = -1;
        long* found = nullptr;
        call_by_name("MPI_Win_shared_query_c", win, world_rank(), &found_size, &found_unit, &found);
        EXPECT_TRUE(found_size == size && found_unit == unit && found == memory);

        const int to = next_rank();
        const long five = 5;
        std::array<long, 4> got{};
        std::array<MPI_Request, 4> requests{};
        MPI_Win_lock_all(0, win);
        call_by_name("MPI_Put_c", &five, one, type, to, MPI_Aint{0}, one, type, win);
        call_by_name("MPI_Rput_c", &five, one, type, to, MPI_Aint{1}, one, type, win, requests.data());
        call_by_name("MPI_Accumulate_c", &five, one, type, to, MPI_Aint{2}, one, type, sum, win);
        call_by_name("MPI_Raccumulate_c", &five, one, type, to, MPI_Aint{2}, one, type, sum, win,
                     &requests[1]);
        MPI_Win_flush_all(win);
        call_by_name("MPI_Get_c", got.data(), one, type, to, MPI_Aint{0}, one, type, win);
        call_by_name("MPI_Rget_c", &got[1], one, type, to, MPI_Aint{1}, one, type, win, &requests[2]);
        call_by_name("MPI_Get_accumulate_c", &five, one, type, &got[2], one, type, to, MPI_Aint{2}, one, type,
                     sum, win);
        call_by_name("MPI_Rget_accumulate_c", &five, one, type, &got[3], one, type, to, MPI_Aint{2}, one,
                     type, sum, win, &requests[3]);
        MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
        MPI_Win_unlock_all(win);
        EXPECT_EQ(got, (std::array<long, 4>{5, 5, 10, 15}));
        MPI_Win_free(&win);
    }
}

TEST(LargeCounts, DatatypesFromLargeConstructors) {
    if (!host_has("MPI_Type_create_subarray_c")) GTEST_SKIP() << "This host has no large-count constructors.";
    const test_window window{flavor::allocated, 4096};
    const std::array<MPI_Count, 2> sizes{6, 5};
    const std::array<MPI_Count, 2> taken{2, 3};
    const std::array<MPI_Count, 2> starts{3, 1};
    const std::array<MPI_Count, 2> bytes{40, 8};
    const std::array<int, 2> distributions{MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK};
    const std::array<int, 2> blocks{2, MPI_DISTRIBUTE_DFLT_DARG};
    const std::array<int, 2> grid{2, 2};
    const std::array<MPI_Datatype, 2> parts{MPI_SHORT, MPI_INT};
    std::array<MPI_Datatype, 5> types{};
    const int order = MPI_ORDER_C;
    call_by_name("MPI_Type_create_subarray_c", 2, sizes.data(), taken.data(), starts.data(), order, parts[0],
                 types.data());
    call_by_name("MPI_Type_create_darray_c", 4, 1, 2, sizes.data(), distributions.data(), blocks.data(),
                 grid.data(), order, parts[0], &types[1]);
    call_by_name("MPI_Type_create_hvector_c", MPI_Count{3}, MPI_Count{2}, MPI_Count{100}, types[0],
                 &types[2]);
    call_by_name("MPI_Type_create_struct_c", MPI_Count{2}, taken.data(), bytes.data(), parts.data(),
                 &types[3]);
    call_by_name("MPI_Type_indexed_c", MPI_Count{2}, taken.data(), bytes.data(), parts[1], &types[4]);
    if (host_packs_darrays_wrongly()) {
        MPI_Type_free(&types[1]);
        MPI_Type_dup(types[0], &types[1]);
    }
    const auto contents = pattern(4096, 0);
    std::copy(contents.begin(), contents.end(), window.memory<std::uint8_t>().begin());
    const lock_all_epoch epoch{window};
    for (MPI_Datatype& type : types) {
        MPI_Type_commit(&type);
        const auto map = typemap_of(type);
        std::vector<std::uint8_t> got(map.size());
        MPI_Get(got.data(), static_cast<int>(got.size()), MPI_BYTE, world_rank(), 0, 1, type, window);
        MPI_Win_flush_all(window);
        for (std::size_t at = 0; at < map.size(); ++at) {
            ASSERT_EQ(got[at], contents[static_cast<std::size_t>(map[at])]);
        }
        MPI_Type_free(&type);
    }
}

TEST(LargeCounts, OffsetsPastFourGibibytes) {
    if (network_due() == "verbs") GTEST_SKIP() << "Registering it would take all that memory.";
    constexpr std::size_t far = (std::size_t{1} << 32) + 24;
    const test_window window{flavor::allocated, far + 8};  // Only the pages that are touched take memory.
    const long value = 77;
    MPI_Win_fence(0, window);
    MPI_Accumulate(&value, 1, MPI_LONG, next_rank(), far, 1, MPI_LONG, MPI_SUM, window);
    MPI_Win_fence(0, window);
    EXPECT_EQ(window.memory<long>().back(), 77);
    EXPECT_EQ(window.memory<long>()[3], 0);
}

// Puts of consecutive words are joined, but not across windows, gaps or other operations.
TEST_P(EveryFlavor, RunsOfSmallPutsKeepToTheirPlaces) {
    constexpr std::size_t count = 3000;
    const std::array<test_window, 2> windows{test_window{GetParam(), count * sizeof(long)},
                                             test_window{GetParam(), count * sizeof(long)}};
    std::vector<long> values(count);
    const auto window_for = [](std::size_t word) { return word % 101 < 7 ? 1U : 0U; };
    for (const test_window& each : windows) MPI_Win_fence(0, each);
    for (std::size_t word = 0; word < count; ++word) {
        const test_window& window = windows[window_for(word)];
        const MPI_Aint at = window.at(next_rank(), word * sizeof(long));
        values[word] = static_cast<long>(word) + 1;
        if (word % 53 == 0) continue;
        word % 67 == 0
            ? MPI_Accumulate(&values[word], 1, MPI_LONG, next_rank(), at, 1, MPI_LONG, MPI_SUM, window)
            : MPI_Put(&values[word], 1, MPI_LONG, next_rank(), at, 1, MPI_LONG, window);
    }
    for (const test_window& each : windows) MPI_Win_fence(0, each);
    for (std::size_t word = 0; word < count; ++word) {
        ASSERT_EQ(windows[window_for(word)].memory<long>()[word], word % 53 == 0 ? 0 : values[word]);
        ASSERT_EQ(windows[1 - window_for(word)].memory<long>()[word], 0);
    }
}

// A source is free once it is complete at the origin, and a get has read before its lock or epoch ends.
TEST_P(EveryFlavor, LargeBuffersMayChangeAsSoonAsMpiSays) {
    constexpr int count = 12'000;
    const test_window window{GetParam(), count * sizeof(long)};
    std::vector<long> data(count);
    const int to = next_rank();
    for (long round = 1; round <= 60; ++round) {
        MPI_Request request = MPI_REQUEST_NULL;
        std::fill(data.begin(), data.end(), round);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, to, 0, window);
        MPI_Rput(data.data(), count, MPI_LONG, to, window.at(to), count, MPI_LONG, window, &request);
        round % 2 == 0 ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPI_Win_flush_local(to, window);
        std::fill(data.rbegin(), data.rend(), -1);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_unlock(to, window);

        MPI_Win_fence(0, window);
        const bool reads = world_rank() % 2 == 0;
        if (reads) MPI_Get(data.data(), count, MPI_LONG, to, window.at(to), count, MPI_LONG, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        std::fill(window.memory<long>().rbegin(), window.memory<long>().rend(), -2);
        ASSERT_EQ(std::count(data.begin(), data.end(), reads ? round : -1), count);
        barrier();
    }
}

}  // namespace
