#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <vector>

#include "base/error.hpp"
#include "data/cursor.hpp"
#include "data/kernels.hpp"

namespace farside {
namespace {

std::vector<std::int64_t> offsets_of(const shape& form, std::size_t step) {
    std::vector<std::int64_t> offsets;
    cursor bytes{0, form};
    while (offsets.size() < form.extent.bytes) {
        const piece next = bytes.take(std::min(step, form.extent.bytes - offsets.size()));
        EXPECT_LE(next.bytes(), step);
        for (std::size_t row = 0; row < next.count; ++row) {
            for (std::size_t at = 0; at < next.block; ++at) {
                offsets.push_back(static_cast<std::int64_t>(next.row(row) + at));
            }
        }
    }
    return offsets;
}

TEST(Layout, ACursorGivesTheSameBytesInPiecesOfAnySize) {
    layout pattern{2};
    pattern.repeat(2, -4).append(layout{1}, 10).repeat(2, 100);
    const shape form = shape::of(pattern, 2, 1000);
    for (std::size_t step = 1; step <= 21; ++step) {
        EXPECT_EQ(offsets_of(form, step),
                  (std::vector<std::int64_t>{0,    1,    -4,  -3,  10,   100,  101,  96,   97,   110,
                                             1000, 1001, 996, 997, 1010, 1100, 1101, 1096, 1097, 1110}));
    }
    EXPECT_EQ(form.extent.low, -4);
    EXPECT_EQ(form.extent.high, 1111);
}

TEST(Layout, ColumnsPairEachByteWithItsPlaceInThePackedOrder) {
    layout structs{24};
    structs.append(layout{4}, 32, 2, 8).append(layout{1}, 50).repeat(17, 64).repeat(3, -2000);
    const shape form = shape::of(structs, 2, 9000);
    std::vector<std::uint64_t> in_order;
    const auto note = [](std::vector<std::uint64_t>& all, const piece& rows, const piece& among) {
        all.resize(std::max<std::size_t>(all.size(), among.row(among.count - 1) + among.block));
        for (std::size_t byte = 0; byte < rows.bytes(); ++byte) {
            all[among.row(byte / rows.block) + byte % rows.block] =
                rows.row(byte / rows.block) + byte % rows.block;
        }
    };
    cursor{0, form}.walk(form.extent.bytes,
                         [&](const piece& rows) { note(in_order, rows, rows.packed_at(in_order.size())); });
    for (const std::size_t limit : {33U, 100U, 700U, 100'000U}) {
        std::vector<std::uint64_t> across;
        cursor at{0, form};
        ASSERT_TRUE(at.has_columns());
        for (std::size_t done = 0, turn = 0; done < in_order.size(); done = across.size(), ++turn) {
            const auto note_column = [&](const piece& rows, const piece& among) {
                note(across, rows, among.shifted(done));
            };
            if (turn % 5 != 4 && at.take_columns(std::min(limit, in_order.size() - done), note_column) > 0) {
                continue;
            }
            ASSERT_GT(turn, 0U);
            const piece rows = at.take(10);
            note(across, rows, rows.packed_at(done));
        }
        EXPECT_EQ(across, in_order);
    }
}

layout of_blocks(const std::vector<std::pair<std::int64_t, std::int64_t>>& blocks) {
    return layout::of_blocks(layout{2}, 2, blocks.size(), [&](std::size_t index) { return blocks[index]; });
}

TEST(Layout, AListGivesItsRowsInOrderWhereverItIsCut) {
    layout listed = of_blocks({{10, 1}, {99, 0}, {-6, 2}, {20, 1}, {30, 1}});
    ASSERT_TRUE(listed.is_listed());
    const shape form = shape::of(listed.shift(1), 2, 100);
    EXPECT_EQ(form.extent.low, -5);
    EXPECT_EQ(form.extent.high, 133);
    const std::vector<std::int64_t> due{11,  12,  -5, -4, -3, -2, 21,  22,  31,  32,
                                        111, 112, 95, 96, 97, 98, 121, 122, 131, 132};
    for (std::size_t step = 1; step <= due.size(); ++step) {
        EXPECT_EQ(offsets_of(form, step), due);
        std::vector<std::int64_t> seen;
        const auto note = [&](std::uint64_t start, std::size_t bytes, std::size_t /*before*/) {
            for (std::size_t at = 0; at < bytes; ++at) seen.push_back(static_cast<std::int64_t>(start + at));
        };
        std::vector<listed_row> space(due.size());
        for (const bool crosses_passes : {false, true}) {
            seen.clear();
            const auto fit = [&](std::size_t /*rows*/, std::size_t bytes) {
                return bytes <= std::min(step, due.size() - seen.size());
            };
            for (cursor at{0, form}; seen.size() < due.size();) {
                const row_list rows =
                    crosses_passes ? at.take_list_into(space.data(), fit) : at.take_list(fit);
                rows.for_each(note);
                if (rows.bytes() == 0) note(at.take(1).start, 1, 0);
            }
            EXPECT_EQ(seen, due);
        }
    }
    listed.append(layout{1}, 50).settle();
    EXPECT_TRUE(listed.is_listed());
    EXPECT_EQ(offsets_of(shape::of(listed, 1, 0), 3),
              (std::vector<std::int64_t>{11, 12, -5, -4, -3, -2, 21, 22, 31, 32, 50}));
}

TEST(Layout, BlocksThatNoListCanHoldStayRight) {
    constexpr std::int64_t far = std::int64_t{1} << 48;
    EXPECT_TRUE(of_blocks({{0, 1}, {far / 8, 2}, {14, 1}}).is_listed());
    EXPECT_EQ(offsets_of(shape::of(of_blocks({{far / 8, 1}, {4, 1}, {far / 16, 1}}), 1, 0), 9),
              (std::vector<std::int64_t>{far / 8, far / 8 + 1, 4, 5, far / 16, far / 16 + 1}));
    std::vector<std::pair<std::int64_t, std::int64_t>> one_is_long{{-70'000, 1 << 15}};
    for (std::int64_t index = 0; index < 500; ++index) one_is_long.emplace_back(3 * index * index, 1);
    EXPECT_EQ(of_blocks(one_is_long).piece_at(0).block, 1 << 16);
    EXPECT_EQ(offsets_of(shape::of(of_blocks({{0, 1}, {far + 4, 2}, {14, 1}}), 1, 0), 9),
              (std::vector<std::int64_t>{0, 1, far + 4, far + 5, far + 6, far + 7, 14, 15}));
    EXPECT_EQ(offsets_of(shape::of(of_blocks({{far, 0}, {0, 1}, {4, 2}, {14, 1}}), 1, 0), 9),
              (std::vector<std::int64_t>{0, 1, 4, 5, 6, 7, 14, 15}));
    const layout near = of_blocks({{0, 1}, {4, 2}, {14, 1}});
    std::array<listed_row, 6> space{};
    for (const std::int64_t stride : {far, -far}) {
        cursor passes{0, shape::of(near, 2, stride)};
        EXPECT_EQ(passes
                      .take_list_into(space.data(),
                                      [](std::size_t rows, std::size_t /*bytes*/) { return rows <= 6; })
                      .bytes(),
                  8);
        EXPECT_EQ(passes.take(1).start, static_cast<std::uint64_t>(stride));
    }
    EXPECT_EQ(of_blocks({{4, 0}, {8, 0}}).extent().bytes, 0);
    EXPECT_TRUE(of_blocks({{0, 1}, {6, 1}, {12, 1}, {18, 1}}).is_one_piece());
    EXPECT_THROW(of_blocks({{0, 1}, {INT64_MAX - 1, 1}}), error);
}

TEST(Layout, RegularTypesStaySmall) {
    layout cube{8};
    cube.repeat(1000, 8).repeat(1000, 1 << 14).repeat(1000, 1 << 25).repeat(1000, std::int64_t{1} << 36);
    EXPECT_EQ(cube.piece_count(), 1);
    EXPECT_EQ(cube.loops().size(), 2);

    layout list;
    for (std::int64_t index = 0; index < 1000; ++index) list.append(layout{4}, 12 * index);
    EXPECT_TRUE(list.is_one_piece());
    EXPECT_EQ(shape::of(layout{4}, 1000, 4).pattern, nullptr);
}

TEST(Layout, NestedOnesGiveTheBytesOfTheirParts) {
    struct modelled {
        layout bytes;
        std::vector<std::int64_t> offsets;
    };
    std::mt19937 random{1};
    int nested = 0;
    for (int round = 0; round < 8; ++round) {
        std::vector<modelled> made{{layout{1}, {0}}, {layout{2}, {0, 1}}};
        while (made.size() < 24) {
            modelled whole;
            for (auto members = 1 + random() % 4; members > 0; --members) {
                const modelled& part = made[random() % made.size()];
                const std::size_t most = std::max<std::size_t>(12'000 / part.offsets.size(), 1);
                const std::size_t count = random() % 2 == 0 ? 1 : 1 + random() % most;
                const auto offset = static_cast<std::int64_t>(random() % 100);
                const auto stride = static_cast<std::int64_t>(random() % 100) - 50;
                whole.bytes.append(part.bytes, offset, count, stride);
                for (std::int64_t copy = 0; copy < static_cast<std::int64_t>(count); ++copy) {
                    for (const std::int64_t each : part.offsets)
                        whole.offsets.push_back(offset + copy * stride + each);
                }
            }
            if (random() % 2 == 0) whole.bytes.settle();
            nested += whole.bytes.is_nested() ? 1 : 0;
            ASSERT_EQ(offsets_of(shape::of(whole.bytes, 1, 0), 1 + random() % 50), whole.offsets);
            if (whole.offsets.size() < 30'000) made.push_back(std::move(whole));
        }
    }
    EXPECT_GT(nested, 20);
}

TEST(Layout, ALongChainOfNestedOnesKeepsItsOrder) {
    layout record{1};
    record.append(layout{2}, 2);
    layout chain{1};
    chain.append(record, 5, 3000, 5);
    constexpr std::size_t links = 300;
    for (std::size_t link = 0; link < links; ++link) chain = layout{layout{1}.append(chain, 2)};
    const std::vector<std::int64_t> offsets = offsets_of(shape::of(chain, 2, 100'000), 7);
    for (std::size_t link = 0; link <= links; ++link) ASSERT_EQ(offsets[link], 2 * link);
    EXPECT_EQ(offsets.back(), 100'000 + 2 * links + 5 * 3000 + 3);
}

TEST(Layout, OverflowIsRefused) {
    EXPECT_THROW(shape::of(layout{8}, std::size_t{1} << 61, 8), error);
    EXPECT_THROW(layout{8}.repeat(5, std::int64_t{1} << 62), error);
    EXPECT_THROW(layout{8}.shift(INT64_MAX - 4), error);
}

std::vector<std::byte> noise(std::size_t size, unsigned seed) {
    std::vector<std::byte> bytes(size);
    std::generate(bytes.begin(), bytes.end(),
                  [engine = std::mt19937{seed}]() mutable { return std::byte(engine()); });
    return bytes;
}

class Kernels : public testing::TestWithParam<std::size_t> {
protected:
    void SetUp() override {
        if (GetParam() > widest_vector()) GTEST_SKIP() << "This CPU has no such vectors.";
    }
    kernel_set set = make_kernels(GetParam());
};
INSTANTIATE_TEST_SUITE_P(Width, Kernels, testing::Values(16, 32, 64));

template <class Copy>
void check_copy(std::size_t size, std::size_t offset, Copy copy) {
    static const auto source = noise(20'000, 1);
    std::vector<std::byte> got(size + 200);
    auto expected = got;
    std::copy_n(&source[3], size, &expected[offset]);
    copy(&got[offset], &source[3], size);
    ASSERT_EQ(got, expected) << size << " bytes at " << offset;
}

TEST_P(Kernels, CopyEverySizeAtEveryAlignment) {
    for (std::size_t offset = 0; offset < 64; ++offset) {
        for (std::size_t size = 0; size < 400; ++size) check_copy(size, offset, set.copy);
        for (const std::size_t size : {1024U, 1100U, 9001U}) check_copy(size, offset, copy_to_cold);
    }
}

template <class T, class Reduce>
void check_rows(const kernel_set& set, reduction op, scalar kind, Reduce reduce) {
    constexpr std::size_t stride = 1200;
    const auto operands = noise(3 * stride, 2);
    const auto initial = noise(3 * stride, 3);
    for (std::size_t block = sizeof(T); block < 1100; block += sizeof(T) * (1 + block / 64)) {
        const std::size_t offset = block % 61;
        auto got = initial;
        auto expected = initial;
        for (std::size_t at = 0; at < 2 * block; at += sizeof(T)) {
            std::byte* old = &expected[offset + at / block * stride + at % block];
            store(old, static_cast<T>(reduce(load<T>(old), load<T>(&operands[at]))));
        }
        set.find(op, {kind})(&got[offset], stride, operands.data(), static_cast<std::int64_t>(block), block,
                             2, {kind});
        ASSERT_EQ(got, expected) << "rows of " << block;
    }
}

TEST_P(Kernels, ReduceRowsOfAnyLength) {
    check_rows<std::uint8_t>(set, reduction::product, scalar::uint8, std::multiplies{});
    check_rows<std::int16_t>(set, reduction::min, scalar::int16,
                             [](auto one, auto other) { return std::min(one, other); });
    check_rows<std::uint32_t>(set, reduction::logical_xor, scalar::int32,
                              [](auto one, auto other) { return !one != !other; });
    check_rows<std::uint64_t>(set, reduction::sum, scalar::int64, std::plus{});
    check_rows<std::uint64_t>(set, reduction::replace, scalar::float64,
                              [](auto /*old*/, auto operand) { return operand; });
    check_rows<__uint128_t>(set, reduction::sum, scalar::int128, std::plus{});
}

TEST(ScalarKernels, APairWithNaNNeitherWinsNorLosesAndATieGoesToTheLowerIndex) {
    struct located {
        float value;
        int index;
    };
    constexpr element item{scalar::float32, scalar::int32};
    constexpr float nan = std::numeric_limits<float>::quiet_NaN();
    for (const reduction op : {reduction::max_location, reduction::min_location}) {
        std::array<located, 6> old{{{nan, 5}, {1, 5}, {1, 5}, {1, 5}, {1, 5}, {1, 5}}};
        const std::array<located, 6> operands{{{1, 0}, {nan, 0}, {1, 4}, {1, 6}, {2, 7}, {0, 8}}};
        combine(kernels.find(op, item), {address_of(old.data()), sizeof old},
                {address_of(operands.data()), sizeof old}, item);
        std::array<int, 6> indices{};
        std::ranges::transform(old, indices.begin(), &located::index);
        const bool is_max = op == reduction::max_location;
        EXPECT_EQ(indices, (std::array{5, 5, 4, 5, is_max ? 7 : 5, is_max ? 5 : 8}));
    }
}

#ifdef __x86_64__
TEST(ScalarKernels, LeaveThePaddingOfALongDoubleAlone) {
    for (const scalar kind : {scalar::extended, scalar::complex_extended}) {
        for (const reduction op : {reduction::sum, reduction::product}) {
            const std::array<long double, 2> operand{2, 0};
            std::array<std::byte, sizeof operand> old{};
            old.fill(std::byte{0xa5});
            for (const std::size_t at : {0U, 16U}) std::memcpy(&old[at], operand.data(), 10);
            kernels.find(op, {kind})(old.data(), 0, std::as_bytes(std::span{operand}).data(), 0, old.size(),
                                     1, {kind});
            EXPECT_EQ(load<long double>(old.data()), 4);
            for (std::size_t at = 0; at < old.size(); ++at)
                EXPECT_TRUE(at % 16 < 10 || old[at] == std::byte{0xa5}) << at;
        }
    }
}
#endif

}  // namespace
}  // namespace farside
