// Every valid pair of operation and predefined type, against arithmetic written out here.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <type_traits>

#include "support.hpp"

namespace {

template <class Value, class Index>
struct pair_of {
    Value value;
    Index index;
    bool operator==(const pair_of&) const = default;
};

// One element and then an odd number of them, so that the scalar path, whole vectors and the tail all run.
template <class T, class Make, class Reduce>
void check(const test_window& window, MPI_Datatype type, MPI_Op op, Make make, Reduce reduce) {
    constexpr int count = 151;
    std::vector<T> operands(count);
    std::vector<T> fetched(count);
    const auto initial = [&](int index) { return make(index * 7 % 11 - 3); };
    for (int index = 0; index < count; ++index) {
        operands[static_cast<std::size_t>(index)] = make(index * 5 % 7 - 2);
    }
    T* memory = window.memory<T>().data();
    MPI_Win_fence(0, window);
    for (int index = 0; index < count; ++index) memory[index] = initial(index);
    MPI_Win_fence(0, window);
    MPI_Fetch_and_op(operands.data(), fetched.data(), type, next_rank(), window.at(next_rank()), op, window);
    MPI_Get_accumulate(&operands[1], count - 1, type, &fetched[1], count - 1, type, next_rank(),
                       window.at(next_rank(), sizeof(T)), count - 1, type, op, window);
    MPI_Win_fence(0, window);
    std::array<char, 256> name{};
    int length = 0;
    MPI_Type_get_name(type, name.data(), &length);
    for (int index = 0; index < count; ++index) {
        const auto at = static_cast<std::size_t>(index);
        ASSERT_TRUE(fetched[at] == initial(index)) << name.data() << " element " << index;
        ASSERT_TRUE(memory[index] == static_cast<T>(reduce(initial(index), operands[at])))
            << name.data() << " element " << index;
    }
}

template <class T, class Make>
void check_copying(const test_window& window, MPI_Datatype type, Make make) {
    check<T>(window, type, MPI_REPLACE, make, [](T /*old*/, T operand) { return operand; });
    check<T>(window, type, MPI_NO_OP, make, [](T old, T /*operand*/) { return old; });
}

template <class T>
T number(int seed) {
    return static_cast<T>(seed);
}

template <class T>
void check_reals(const test_window& window, std::initializer_list<MPI_Datatype> types) {
    using wide = std::conditional_t<std::is_unsigned_v<T>, std::uint64_t, T>;
    for (MPI_Datatype type : types) {
        check_copying<T>(window, type, number<T>);
        check<T>(window, type, MPI_SUM, number<T>, [](wide old, wide operand) { return old + operand; });
        check<T>(window, type, MPI_PROD, number<T>, [](wide old, wide operand) { return old * operand; });
        check<T>(window, type, MPI_MAX, number<T>, [](T old, T operand) { return std::max(old, operand); });
        check<T>(window, type, MPI_MIN, number<T>, [](T old, T operand) { return std::min(old, operand); });
    }
}

template <class T>
void check_logicals(const test_window& window, MPI_Datatype type) {
    check<T>(window, type, MPI_LAND, number<T>, [](T old, T operand) { return old != 0 && operand != 0; });
    check<T>(window, type, MPI_LOR, number<T>, [](T old, T operand) { return old != 0 || operand != 0; });
    check<T>(window, type, MPI_LXOR, number<T>,
             [](T old, T operand) { return (old != 0) != (operand != 0); });
}

template <class T>
void check_integers(const test_window& window, std::initializer_list<MPI_Datatype> types) {
    check_reals<T>(window, types);
    for (MPI_Datatype type : types) {
        check_logicals<T>(window, type);
        check<T>(window, type, MPI_BAND, number<T>, [](T old, T operand) { return old & operand; });
        check<T>(window, type, MPI_BOR, number<T>, [](T old, T operand) { return old | operand; });
        check<T>(window, type, MPI_BXOR, number<T>, [](T old, T operand) { return old ^ operand; });
    }
}

template <class Real>
void check_complex(const test_window& window, std::initializer_list<MPI_Datatype> types) {
    using complex = pair_of<Real, Real>;
    const auto make = [](int seed) { return complex{number<Real>(seed), number<Real>(2 - seed)}; };
    for (MPI_Datatype type : types) {
        check_copying<complex>(window, type, make);
        check<complex>(window, type, MPI_SUM, make, [](complex one, complex other) {
            return complex{one.value + other.value, one.index + other.index};
        });
        check<complex>(window, type, MPI_PROD, make, [](complex one, complex other) {
            return complex{one.value * other.value - one.index * other.index,
                           one.value * other.index + one.index * other.value};
        });
    }
}

template <class Value, class Index = int>
void check_pairs(const test_window& window, MPI_Datatype type) {
    using pair = pair_of<Value, Index>;
    const auto make = [](int seed) { return pair{number<Value>(seed / 2), number<Index>(seed)}; };
    const auto lower_index = [](pair one, pair other) { return one.index <= other.index ? one : other; };
    check_copying<pair>(window, type, make);
    check<pair>(window, type, MPI_MAXLOC, make, [&](pair one, pair other) {
        return one.value == other.value ? lower_index(one, other) : one.value > other.value ? one : other;
    });
    check<pair>(window, type, MPI_MINLOC, make, [&](pair one, pair other) {
        return one.value == other.value ? lower_index(one, other) : one.value < other.value ? one : other;
    });
}

class Reductions : public testing::TestWithParam<flavor> {
protected:
    test_window window{GetParam(), 8192};
};
INSTANTIATE_TEST_SUITE_P(On, Reductions, testing::Values(flavor::allocated, flavor::created));

TEST_P(Reductions, Integers) {
    check_integers<std::int8_t>(window, {MPI_SIGNED_CHAR, MPI_INT8_T, MPI_INTEGER1});
    check_integers<std::uint8_t>(window, {MPI_UNSIGNED_CHAR, MPI_UINT8_T, MPI_BYTE});
    check_integers<std::int16_t>(window, {MPI_SHORT, MPI_INT16_T, MPI_INTEGER2});
    check_integers<std::uint16_t>(window, {MPI_UNSIGNED_SHORT, MPI_UINT16_T});
    check_integers<std::int32_t>(window, {MPI_INT, MPI_INT32_T, MPI_INTEGER, MPI_INTEGER4});
    check_integers<std::uint32_t>(window, {MPI_UNSIGNED, MPI_UINT32_T});
    check_integers<std::int64_t>(
        window, {MPI_LONG, MPI_LONG_LONG, MPI_INT64_T, MPI_INTEGER8, MPI_AINT, MPI_OFFSET, MPI_COUNT});
    check_integers<std::uint64_t>(window, {MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT64_T});
}

TEST_P(Reductions, RealsAndLogicals) {
    check_reals<float>(window, {MPI_FLOAT, MPI_REAL, MPI_REAL4});
    check_reals<double>(window, {MPI_DOUBLE, MPI_DOUBLE_PRECISION, MPI_REAL8});
    check_reals<long double>(window, {MPI_LONG_DOUBLE});
    check_logicals<std::int32_t>(window, MPI_LOGICAL);
    check_logicals<std::uint8_t>(window, MPI_C_BOOL);
    check_logicals<std::uint8_t>(window, MPI_CXX_BOOL);
    check_copying<wchar_t>(window, MPI_WCHAR, number<wchar_t>);
}

TEST_P(Reductions, ComplexNumbers) {
    check_complex<float>(window, {MPI_C_FLOAT_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_COMPLEX, MPI_COMPLEX8});
    check_complex<double>(window,
                          {MPI_C_DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX16});
    check_complex<long double>(window, {MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX});
}

TEST_P(Reductions, Pairs) {
    check_pairs<float>(window, MPI_FLOAT_INT);
    check_pairs<double>(window, MPI_DOUBLE_INT);
    check_pairs<long double>(window, MPI_LONG_DOUBLE_INT);
    check_pairs<long>(window, MPI_LONG_INT);
    check_pairs<short>(window, MPI_SHORT_INT);
    check_pairs<int>(window, MPI_2INT);
    check_pairs<int>(window, MPI_2INTEGER);
    check_pairs<float, float>(window, MPI_2REAL);
    check_pairs<double, double>(window, MPI_2DOUBLE_PRECISION);
    if (host_has("MPI_Type_get_value_index")) {
        MPI_Datatype pair = MPI_DATATYPE_NULL;
        call_by_name("MPI_Type_get_value_index", MPI_Datatype{MPI_FLOAT}, MPI_Datatype{MPI_INT64_T}, &pair);
        if (pair != MPI_DATATYPE_NULL) check_pairs<float, std::int64_t>(window, pair);
    }
}

TEST_P(Reductions, TypesChosenByPrecision) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_f90_integer(9, &type);
    check_reals<std::int32_t>(window, {type});
    MPI_Type_create_f90_real(15, MPI_UNDEFINED, &type);
    check_reals<double>(window, {type});
    MPI_Type_create_f90_complex(6, MPI_UNDEFINED, &type);
    check_complex<float>(window, {type});
}

TEST_P(Reductions, SumsOfSixteenBitReals) {
    struct real {
        MPI_Datatype type;
        std::uint16_t one;
        std::uint16_t two;
    };
    std::vector<real> reals;
#if defined(OPEN_MPI)
    for (const char* name : {"ompi_mpi_short_float", "ompi_mpi_c_short_float_complex"}) {
        if (void* type = dlsym(RTLD_DEFAULT, name))
            reals.push_back({static_cast<MPI_Datatype>(type), 0x3c00, 0x4000});
    }
#elif !defined(MPI_ABI_VERSION)
    // MPICH 5's MPIX_C_FLOAT16 and MPIX_BFLOAT16.
    if (host_has("MPIX_Op_create_x")) reals = {{0x4c000246, 0x3c00, 0x4000}, {0x4c00024c, 0x3f80, 0x4000}};
#endif
    if (reals.empty()) GTEST_SKIP() << "This host has none.";
    for (const real& each : reals) {
        const test_window window{GetParam(), 4};
        const std::array ones{each.one, each.one};
        int size = 0;
        MPI_Type_size(each.type, &size);
        MPI_Win_fence(0, window);
        for (int times = 0; times < 2; ++times) {
            MPI_Accumulate(ones.data(), 4 / size, each.type, next_rank(), window.at(next_rank()), 4 / size,
                           each.type, MPI_SUM, window);
        }
        MPI_Win_fence(0, window);
        for (const std::uint16_t sum : window.memory<std::uint16_t>()) EXPECT_EQ(sum, each.two);
    }
}

TEST_P(Reductions, TheResultMayBeTakenAsBytes) {
    constexpr long old = 0x0102030405060708;
    const test_window window{GetParam(), 3 * sizeof(long)};
    window.locally([&] { std::ranges::fill(window.memory<long>(), old); });
    MPI_Datatype threes = MPI_DATATYPE_NULL;  // Its rows end within the elements.
    MPI_Type_vector(8, 3, 4, MPI_BYTE, &threes);
    MPI_Type_commit(&threes);
    const std::array<long, 3> ones{1, 1, 1};
    std::array<long, 3> packed{};
    std::array<char, 32> spread{};
    const int to = next_rank();
    MPI_Win_fence(0, window);
    MPI_Get_accumulate(ones.data(), 3, MPI_LONG, packed.data(), sizeof packed, MPI_BYTE, to, window.at(to), 3,
                       MPI_LONG, MPI_SUM, window);
    MPI_Get_accumulate(ones.data(), 3, MPI_LONG, spread.data(), 1, threes, to, window.at(to), 3, MPI_LONG,
                       MPI_SUM, window);
    MPI_Win_fence(0, window);
    for (const long each : packed) EXPECT_EQ(each, old);
    int position = 0;
    MPI_Pack(spread.data(), 1, threes, packed.data(), sizeof packed, &position, MPI_COMM_SELF);
    for (const long each : packed) EXPECT_EQ(each, old + 1);
    for (const long each : window.memory<long>()) EXPECT_EQ(each, old + 2);
    MPI_Type_free(&threes);
}

TEST_P(Reductions, PaddingInsidePairsIsLeftAlone) {
    constexpr int count = 900;
    const std::vector<pair_of<short, int>> operands(count, {0x0101, 0x01010101});
    std::vector<std::uint8_t> fetched(sizeof operands[0] * count, 0xee);
    window.locally([&] { std::fill_n(window.memory<std::uint8_t>().begin(), fetched.size(), 0x77); });
    for (MPI_Op op : {MPI_MINLOC, MPI_REPLACE}) {
        const lock_all_epoch epoch{window};
        MPI_Get_accumulate(operands.data(), count, MPI_SHORT_INT, fetched.data(), count, MPI_SHORT_INT,
                           next_rank(), 0, count, MPI_SHORT_INT, op, window);
    }
    window.locally([&] {
        for (std::size_t at = 0; at < fetched.size(); ++at) {
            const bool is_hole = at % 8 == 2 || at % 8 == 3;
            ASSERT_EQ(window.memory<std::uint8_t>()[at], is_hole ? 0x77 : 1);
            ASSERT_EQ(fetched[at], is_hole ? 0xee : 1);
        }
    });
}

}  // namespace
