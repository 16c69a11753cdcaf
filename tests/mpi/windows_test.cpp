// What a window has besides its memory, and how its memory is laid out.
#include <algorithm>
#include <array>
#include <utility>

#include "support.hpp"

namespace {

template <class T>
T* attribute_of(MPI_Win win, int keyval) {
    T* value = nullptr;
    int found = 0;
    MPI_Win_get_attr(win, keyval, &value, &found);
    return found != 0 ? value : nullptr;
}

class info_object {
public:
    info_object(std::initializer_list<std::pair<const char*, const char*>> entries) {
        MPI_Info_create(&handle);
        for (const auto& [key, value] : entries) MPI_Info_set(handle, key, value);
    }
    info_object(const info_object&) = delete;
    info_object& operator=(const info_object&) = delete;
    ~info_object() { MPI_Info_free(&handle); }

    MPI_Info handle = MPI_INFO_NULL;
};

TEST_P(EveryFlavor, PredefinedAttributes) {
    if (GetParam() == flavor::shared && world_spans_hosts()) GTEST_SKIP() << "It takes one host.";
    const std::array flavors{MPI_WIN_FLAVOR_ALLOCATE + 0, MPI_WIN_FLAVOR_SHARED + 0,
                             MPI_WIN_FLAVOR_CREATE + 0,   MPI_WIN_FLAVOR_CREATE + 0,
                             MPI_WIN_FLAVOR_DYNAMIC + 0,  MPI_WIN_FLAVOR_DYNAMIC + 0};
    const int expected = flavors.at(static_cast<std::size_t>(GetParam()));
    const bool is_dynamic = expected == MPI_WIN_FLAVOR_DYNAMIC;
    const test_window window{GetParam(), 48};
    EXPECT_EQ(*attribute_of<int>(window, MPI_WIN_CREATE_FLAVOR), expected);
    EXPECT_EQ(*attribute_of<int>(window, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    EXPECT_EQ(*attribute_of<int>(window, MPI_WIN_DISP_UNIT), 1);
    EXPECT_EQ(*attribute_of<MPI_Aint>(window, MPI_WIN_SIZE), is_dynamic ? 0 : 48);
    EXPECT_EQ(attribute_of<std::byte>(window, MPI_WIN_BASE), is_dynamic ? nullptr : window.memory().data());
    EXPECT_EQ(MPI_Win_f2c(MPI_Win_c2f(window)), window);
    EXPECT_EQ(call_by_name("MPI_Win_toint", MPI_Win{window}), MPI_Win_c2f(window));
}

TEST(Windows, DeleteCallbacksRunOnReplaceDeleteAndFree) {
    std::vector<int> deleted;
    std::array values{1, 2, 3};
    int keyval = MPI_KEYVAL_INVALID;
    const auto on_delete = [](MPI_Win win, int /*keyval*/, void* value, void* log) -> int {
        EXPECT_EQ(*attribute_of<MPI_Aint>(win, MPI_WIN_SIZE), 8);
        static_cast<std::vector<int>*>(log)->push_back(*static_cast<int*>(value));
        return MPI_SUCCESS;
    };
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, on_delete, &keyval, &deleted);
    {
        const test_window window{flavor::allocated, 8};
        EXPECT_EQ(attribute_of<int>(window, keyval), nullptr);
        MPI_Win_set_attr(window, keyval, values.data());
        MPI_Win_set_attr(window, keyval, &values[1]);
        EXPECT_EQ(attribute_of<int>(window, keyval), &values[1]);
        MPI_Win_delete_attr(window, keyval);
        MPI_Win_set_attr(window, keyval, &values[2]);
        MPI_Win_free_keyval(&keyval);
        EXPECT_EQ(keyval, MPI_KEYVAL_INVALID);
        MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
        EXPECT_EQ(class_of(MPI_Win_set_attr(window, MPI_WIN_SIZE, values.data())), MPI_ERR_KEYVAL);
    }
    EXPECT_EQ(deleted, (std::vector{1, 2, 3}));
}

TEST(Windows, AnErrorHandlerOutlivesItsHandle) {
    static std::vector<std::pair<MPI_Win, int>> calls;
    calls.clear();
    const test_window window{flavor::created, 8};
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    for (int repeat = 0; repeat < 100; ++repeat) {  // The predefined one must survive being freed.
        MPI_Win_get_errhandler(window, &handler);
        EXPECT_EQ(handler, MPI_ERRORS_ARE_FATAL);
        MPI_Errhandler_free(&handler);
    }
    struct recorder {
        static void record(MPI_Win* win, int* code, ...) { calls.emplace_back(*win, class_of(*code)); }
    };
    MPI_Win_create_errhandler(recorder::record, &handler);
    MPI_Errhandler original = handler;
    MPI_Win_set_errhandler(window, handler);
    MPI_Errhandler_free(&handler);
    EXPECT_EQ(MPI_Win_call_errhandler(window, MPI_ERR_OTHER), MPI_SUCCESS);
    EXPECT_EQ(class_of(MPI_Win_unlock_all(window)), MPI_ERR_RMA_SYNC);
    EXPECT_EQ(calls, (decltype(calls){{window, MPI_ERR_OTHER}, {window, MPI_ERR_RMA_SYNC}}));
    MPI_Win_get_errhandler(window, &handler);
    EXPECT_EQ(handler, original);
    MPI_Errhandler_free(&handler);
}

TEST(Windows, NameAndGroup) {
    MPI_Comm reversed = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, -world_rank(), &reversed);
    MPI_Group expected = MPI_GROUP_NULL;
    MPI_Comm_group(reversed, &expected);
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_create_dynamic(MPI_INFO_NULL, reversed, &win);
    MPI_Comm_free(&reversed);
    expect_served(win);
    MPI_Group group = MPI_GROUP_NULL;
    int relation = MPI_UNEQUAL;
    MPI_Win_get_group(win, &group);
    MPI_Group_compare(group, expected, &relation);
    EXPECT_EQ(relation, MPI_IDENT);
    MPI_Group_free(&group);
    MPI_Group_free(&expected);

    std::array<char, MPI_MAX_OBJECT_NAME> name{'x'};
    int length = -1;
    MPI_Win_get_name(win, name.data(), &length);
    EXPECT_TRUE(length == 0 && name[0] == '\0');
    MPI_Win_set_name(win, std::string(1000, 'n').c_str());
    MPI_Win_get_name(win, name.data(), &length);
    EXPECT_EQ(name.data(), std::string(MPI_MAX_OBJECT_NAME - 1, 'n'));
    MPI_Win_free(&win);
    EXPECT_EQ(win, MPI_WIN_NULL);
}

TEST(Windows, InfoKeysAsPeopleTypeThem) {
    const info_object given{{"no_locks", "TRUE"},
                            {"accumulate_ordering", "WAW; rar"},
                            {"accumulate_ops", "anything"},
                            {"mpi_minimum_memory_alignment", "65536"},
                            {"colour", "blue"}};
    void* base = nullptr;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_allocate(8, 1, given.handle, MPI_COMM_WORLD, &base, &win);
    expect_served(win);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(base) % 65536, 0);
    EXPECT_EQ(info_of(win, "no_locks"), "true");
    EXPECT_EQ(info_of(win, "accumulate_ordering"), "rar,waw");
    EXPECT_EQ(info_of(win, "accumulate_ops"), "same_op_no_op");
    EXPECT_EQ(info_of(win, "same_size"), "false");
    EXPECT_EQ(info_of(win, "colour"), std::nullopt);
    MPI_Win_set_info(win, info_object{{"accumulate_ordering", "none"}}.handle);
    EXPECT_EQ(info_of(win, "accumulate_ordering"), "none");
    EXPECT_EQ(info_of(win, "no_locks"), "true");
    MPI_Win_free(&win);
}

struct segment {
    MPI_Aint size = -1;
    int unit = 0;
    char* base = nullptr;

    segment(MPI_Win win, int rank) { MPI_Win_shared_query(win, rank, &size, &unit, &base); }
};

TEST(Windows, SharedSegmentsAreContiguousAndEmptyOnesKeepTheirPlace) {
    if (world_spans_hosts()) GTEST_SKIP() << "It takes one host.";
    const auto size_of = [](int rank) { return rank % 2 == 0 ? 0 : 10 + rank; };
    char* own = nullptr;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_allocate_shared(size_of(world_rank()), world_rank() + 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own,
                            &win);
    expect_served(win);
    std::fill_n(own, size_of(world_rank()), static_cast<char>(world_rank()));
    MPI_Win_fence(0, win);
    char* next = segment{win, 0}.base;
    for (int rank = 0; rank < world_size(); next += size_of(rank++)) {
        const segment theirs{win, rank};
        EXPECT_TRUE(theirs.base == next && theirs.size == size_of(rank) && theirs.unit == rank + 1);
        EXPECT_TRUE(theirs.size == 0 || theirs.base[theirs.size - 1] == rank);
    }
    EXPECT_EQ(segment(win, world_rank()).base, own);
    EXPECT_EQ(segment(win, MPI_PROC_NULL).size, world_size() > 1 ? 11 : 0);
    MPI_Win_free(&win);
}

TEST(Windows, SegmentsThatMayBeApartAreAlignedAndEmptyOnesHaveNoAddress) {
    if (world_spans_hosts()) GTEST_SKIP() << "It takes one host.";
    void* own = nullptr;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_allocate_shared(world_rank() % 2, 1, info_object{{"alloc_shared_noncontig", "true"}}.handle,
                            MPI_COMM_WORLD, &own, &win);
    expect_served(win);
    for (int rank = 0; rank < world_size(); ++rank) {
        const segment theirs{win, rank};
        EXPECT_EQ(theirs.base == nullptr, rank % 2 == 0);
        EXPECT_EQ(reinterpret_cast<std::uintptr_t>(theirs.base) % 64, 0);
    }
    MPI_Win_free(&win);
}

TEST_P(EveryFlavor, SharedQueryGivesWhatCanBeMapped) {
    const test_window window{GetParam(), 8};
    if (*attribute_of<int>(window, MPI_WIN_CREATE_FLAVOR) == MPI_WIN_FLAVOR_DYNAMIC) {
        MPI_Aint size = 0;
        int unit = 0;
        void* base = nullptr;
        MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
        EXPECT_EQ(class_of(MPI_Win_shared_query(window, 0, &size, &unit, &base)), MPI_ERR_RMA_FLAVOR);
        return;
    }
    window.locally([&] { window.memory<char>()[7] = static_cast<char>(world_rank() + 1); });
    const segment theirs{window, next_rank()};
    const bool is_shared = GetParam() == flavor::shared && !world_spans_hosts();
    const bool is_mapped =
        is_shared || (!is_remote(next_rank()) && (GetParam() != flavor::created || world_size() == 1));
    EXPECT_EQ(theirs.unit, 1);
    ASSERT_EQ(theirs.size, is_mapped ? 8 : 0);
    EXPECT_TRUE(!is_mapped || theirs.base[7] == next_rank() + 1);
}

// Each of the three is the same on all ranks but the last, in turn. A remote origin then has to ask for it.
TEST(Windows, RanksMayBeUnlikeInSizeUnitAndEarlierWindows) {
    const int last = world_size() - 1;
    for (const int difference : {0, 1, 2}) {
        const auto differs_in = [&](int which) { return world_rank() == last && difference == which; };
        std::array<long, 4> memory{};
        MPI_Win earlier = MPI_WIN_NULL;
        MPI_Win win = MPI_WIN_NULL;
        if (differs_in(2)) MPI_Win_create(nullptr, 0, 1, MPI_INFO_NULL, MPI_COMM_SELF, &earlier);
        MPI_Win_create(memory.data(), differs_in(0) ? 32 : 24, differs_in(1) ? 16 : 8, MPI_INFO_NULL,
                       MPI_COMM_WORLD, &win);
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        const auto add_one = [&](int rank, MPI_Aint at) {
            static constexpr long one = 1;
            return class_of(MPI_Accumulate(&one, 1, MPI_LONG, rank, at, 1, MPI_LONG, MPI_SUM, win));
        };
        MPI_Win_fence(0, win);
        EXPECT_EQ(add_one(last, 1), MPI_SUCCESS);
        EXPECT_EQ(add_one(last, 3), difference == 0 ? MPI_SUCCESS : MPI_ERR_RMA_RANGE);
        if (last > 0) {
            EXPECT_EQ(add_one(0, 3), MPI_ERR_RMA_RANGE);
        }
        MPI_Win_fence(0, win);
        std::array<long, 4> expected{};
        if (world_rank() == last) expected.at(difference == 1 ? 2 : 1) = world_size();
        if (differs_in(0)) expected[3] = world_size();
        EXPECT_EQ(memory, expected);
        MPI_Win_free(&win);
        if (differs_in(2)) MPI_Win_free(&earlier);
    }
}

TEST(Windows, MemoryStartsZeroedAlsoWhenItIsReused) {
    for (const std::size_t size : {100U, 5000U, 100U, 3'000'000U, 70'000U, 3'000'100U, 5000U}) {
        const test_window window{flavor::allocated, size};
        const auto memory = window.memory<char>();
        EXPECT_EQ(std::count(memory.begin(), memory.end(), 0), size);
        std::fill(memory.begin(), memory.end(), 1);
    }
}

}  // namespace
