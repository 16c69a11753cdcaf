// Datatypes of thousands of irregular blocks, which take several requests.
#include <algorithm>
#include <numeric>
#include <random>

#include "support.hpp"

namespace {

// A shuffled list of blocks with that many longs in all. Some are empty, and one is longer than a request.
class scattering {
public:
    scattering(int count, unsigned seed) {
        std::mt19937 random{seed};
        std::vector<std::pair<int, int>> blocks;
        for (int left = count; left > 0; left -= blocks.back().second) {
            const int length = blocks.size() == 100 ? 5000 : static_cast<int>(random() % 4);
            span_ += static_cast<int>(random() % 3);
            blocks.emplace_back(span_, std::min(left, length));
            span_ += blocks.back().second;
        }
        std::ranges::shuffle(blocks, random);
        std::vector<int> starts;
        std::vector<int> lengths;
        for (const auto& [start, length] : blocks) {
            starts.push_back(start);
            lengths.push_back(length);
            for (int at = start; at < start + length; ++at) places_.push_back(static_cast<std::size_t>(at));
        }
        MPI_Type_indexed(static_cast<int>(blocks.size()), lengths.data(), starts.data(), MPI_LONG, &type_);
        MPI_Type_commit(&type_);
    }
    scattering(const scattering&) = delete;
    scattering& operator=(const scattering&) = delete;
    ~scattering() { MPI_Type_free(&type_); }

    MPI_Datatype type() const { return type_; }
    std::size_t span() const { return static_cast<std::size_t>(span_); }

    // The values in their places, with zeroes between them.
    std::vector<long> spread(const std::vector<long>& values) const {
        std::vector<long> memory(span());
        for (std::size_t index = 0; index < values.size(); ++index) memory[places_[index]] = values[index];
        return memory;
    }

private:
    MPI_Datatype type_ = MPI_DATATYPE_NULL;
    std::vector<std::size_t> places_;
    int span_ = 0;
};

TEST_P(EveryFlavor, LargeIrregularTypesMayBeOnEitherSideOrBoth) {
    constexpr int count = 12'000;
    const scattering theirs{count, 1};
    const scattering ours{count, 2};
    std::vector<long> values(count);
    std::iota(values.begin(), values.end(), 1);
    const std::vector<long> spread = ours.spread(values);
    const int to = next_rank();
    for (const auto& [is_ours_spread, is_theirs_spread] :
         {std::pair{false, true}, {true, false}, {true, true}}) {
        SCOPED_TRACE(testing::Message{} << is_ours_spread << is_theirs_spread);
        const test_window window{GetParam(), (is_theirs_spread ? theirs.span() : count) * sizeof(long)};
        const std::vector<long>& source = is_ours_spread ? spread : values;
        const auto [own_count, own_type] =
            is_ours_spread ? std::pair{1, ours.type()} : std::pair{count, MPI_Datatype{MPI_LONG}};
        const auto [their_count, their_type] =
            is_theirs_spread ? std::pair{1, theirs.type()} : std::pair{count, MPI_Datatype{MPI_LONG}};
        std::vector<long> got(source.size());
        std::vector<long> fetched(source.size());
        {
            const lock_all_epoch epoch{window};
            const MPI_Aint at = window.at(to);
            MPI_Put(source.data(), own_count, own_type, to, at, their_count, their_type, window);
            MPI_Win_flush(to, window);
            MPI_Get(got.data(), own_count, own_type, to, at, their_count, their_type, window);
            MPI_Win_flush(to, window);
            MPI_Get_accumulate(source.data(), own_count, own_type, fetched.data(), own_count, own_type, to,
                               at, their_count, their_type, MPI_SUM, window);
            MPI_Accumulate(source.data(), own_count, own_type, to, at, their_count, their_type, MPI_SUM,
                           window);
        }
        EXPECT_TRUE(got == source);
        EXPECT_TRUE(fetched == source);
        std::vector<long> due = is_theirs_spread ? theirs.spread(values) : values;
        for (long& each : due) each *= 3;
        window.locally([&] { EXPECT_TRUE(std::ranges::equal(window.memory<long>(), due)); });
    }
}

TEST_P(EveryFlavor, LargeArraysOfStructsMayBeOnBothSides) {
    constexpr int structs = 3000;
    for (const int fields : {5, 30}) {  // Few are taken by columns.
        const scattering one{fields, 4};
        std::vector<long> values(static_cast<std::size_t>(fields));
        MPI_Datatype padded = MPI_DATATYPE_NULL;
        MPI_Type_create_resized(one.type(), 0, static_cast<MPI_Aint>(one.span() * sizeof(long)), &padded);
        MPI_Type_commit(&padded);
        std::vector<long> source;
        for (int index = 0; index < structs; ++index) {
            std::iota(values.begin(), values.end(), index * fields + 1);
            std::ranges::copy(one.spread(values), std::back_inserter(source));
        }
        std::vector<long> got(source.size());
        const test_window window{GetParam(), source.size() * sizeof(long)};
        const int to = next_rank();
        MPI_Win_fence(0, window);
        MPI_Put(source.data(), structs, padded, to, window.at(to), structs, padded, window);
        MPI_Win_fence(0, window);
        MPI_Get(got.data(), structs, padded, to, window.at(to), structs, padded, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        EXPECT_TRUE(std::ranges::equal(window.memory<long>(), source));
        EXPECT_TRUE(got == source);
        MPI_Type_free(&padded);
    }
}

TEST_P(EveryFlavor, AnAdaptersAtomicsTakeAnIrregularType) {
    if (GetParam() >= flavor::dynamic) GTEST_SKIP() << "A dynamic window cannot ask for it.";
    constexpr int count = 40;
    const scattering theirs{count, 3};
    std::vector<long> values(count);
    std::iota(values.begin(), values.end(), 1);
    const test_window window{GetParam(), theirs.span() * sizeof(long),
                             info_with{"farside_atomics", "adapter"}};
    MPI_Win_fence(0, window);
    MPI_Accumulate(values.data(), count, MPI_LONG, next_rank(), window.at(next_rank()), 1, theirs.type(),
                   MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    EXPECT_TRUE(std::ranges::equal(window.memory<long>(), theirs.spread(values)));
}

}  // namespace
