#include "mpi/basic_types.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <string_view>
#include <vector>

namespace farside::mpi {
namespace {

enum class family {
    opaque,
    signed_integer,
    unsigned_integer,
    logical,
    real,
    brain_float,
    long_double,
    complex,
    long_complex
};

template <reduction... Ops>
constexpr std::uint16_t bits = ((1 << static_cast<unsigned>(Ops)) | ...);

constexpr std::uint16_t for_all = bits<reduction::no_op, reduction::replace>;
constexpr std::uint16_t for_complex = for_all | bits<reduction::sum, reduction::product>;
constexpr std::uint16_t for_reals = for_complex | bits<reduction::max, reduction::min>;
constexpr std::uint16_t for_logicals =
    for_all | arithmetic::compare_swap_bit |
    bits<reduction::logical_and, reduction::logical_or, reduction::logical_xor>;
// Characters, bytes and Fortran's integers count as integers in full, since one host or another accepts that.
constexpr std::uint16_t for_integers =
    for_reals | for_logicals | bits<reduction::bit_and, reduction::bit_or, reduction::bit_xor>;

// The scalars of each family come in a row, each twice the size of the one before.
arithmetic sized(scalar smallest, scalar largest, std::size_t size, std::uint16_t allowed) {
    if (!std::has_single_bit(size) || size < size_of(smallest) || size > size_of(largest)) {
        return arithmetic::opaque();
    }
    const int doublings = std::countr_zero(size / size_of(smallest));
    return {{static_cast<scalar>(static_cast<int>(smallest) + doublings)}, allowed};
}

arithmetic arithmetic_of(family kind, std::size_t size) {
    switch (kind) {
        case family::signed_integer: return sized(scalar::int8, scalar::int128, size, for_integers);
        case family::unsigned_integer: return sized(scalar::uint8, scalar::uint128, size, for_integers);
        case family::logical: return sized(scalar::uint8, scalar::uint128, size, for_logicals);
        case family::real: return sized(scalar::float16, scalar::float128, size, for_reals);
        case family::complex:
            return sized(scalar::complex_float16, scalar::complex_float128, size, for_complex);
        case family::brain_float: return {{scalar::bfloat16}, for_all | bits<reduction::sum>};
        case family::long_double: return {{scalar::extended}, for_reals};
        case family::long_complex: return {{scalar::complex_extended}, for_complex};
        case family::opaque: break;
    }
    return sized(scalar::uint8, scalar::uint128, size, for_all);
}

struct named_type {
    MPI_Datatype handle;
    family kind;
};

// The commonest come first, and so get their slots.
std::vector<named_type> named_scalars() {
    std::vector<named_type> all;
    const auto add = [&](family kind, std::initializer_list<MPI_Datatype> handles) {
        for (MPI_Datatype handle : handles) all.push_back({handle, kind});
    };
    add(family::real, {MPI_DOUBLE, MPI_FLOAT, MPI_DOUBLE_PRECISION, MPI_REAL, MPI_REAL4, MPI_REAL8});
    add(family::unsigned_integer,
        {MPI_BYTE, MPI_UINT64_T, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UNSIGNED, MPI_UINT32_T,
         MPI_UNSIGNED_SHORT, MPI_UINT16_T, MPI_UNSIGNED_CHAR, MPI_UINT8_T});
    add(family::signed_integer, {MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT64_T, MPI_INT32_T, MPI_INTEGER,
                                 MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_SHORT, MPI_INT16_T, MPI_SIGNED_CHAR,
                                 MPI_INT8_T, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8});
    add(std::is_signed_v<char> ? family::signed_integer : family::unsigned_integer,
        {MPI_CHAR, MPI_CHARACTER});
    add(family::complex, {MPI_C_DOUBLE_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX,
                          MPI_COMPLEX8, MPI_COMPLEX16, MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX});
    add(family::logical, {MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL});
    add(family::long_double, {MPI_LONG_DOUBLE});
    add(family::long_complex, {MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX});
    add(family::opaque, {MPI_PACKED, MPI_WCHAR});
    return all;
}

// Types that only some hosts of an ABI have are known by name.
family family_by_name(MPI_Datatype type) {
    std::array<char, 256> letters{};
    int length = 0;
    PMPI_Type_get_name(type, letters.data(), &length);
    const std::string_view name{letters.data()};
    if (name.starts_with("MPI_INTEGER")) return family::signed_integer;
    if (name.starts_with("MPI_LOGICAL")) return family::logical;
    if (name == "MPIX_BFLOAT16") return family::brain_float;
    if (name.starts_with("MPI_REAL") || name.ends_with("_FLOAT16") || name.ends_with("_SHORT_FLOAT"))
        return family::real;
    return name.starts_with("MPI_COMPLEX") || name.ends_with("_SHORT_FLOAT_COMPLEX") ? family::complex
                                                                                     : family::opaque;
}

constinit std::array<scalar_type, 7> pair_types{};

struct named_reduction {
    MPI_Op handle;
    const char* name;
};

// In the order of `reduction`.
const std::array<named_reduction, reduction_count> reductions{{{MPI_NO_OP, "MPI_NO_OP"},
                                                               {MPI_REPLACE, "MPI_REPLACE"},
                                                               {MPI_SUM, "MPI_SUM"},
                                                               {MPI_PROD, "MPI_PROD"},
                                                               {MPI_MAX, "MPI_MAX"},
                                                               {MPI_MIN, "MPI_MIN"},
                                                               {MPI_BAND, "MPI_BAND"},
                                                               {MPI_BOR, "MPI_BOR"},
                                                               {MPI_BXOR, "MPI_BXOR"},
                                                               {MPI_LAND, "MPI_LAND"},
                                                               {MPI_LOR, "MPI_LOR"},
                                                               {MPI_LXOR, "MPI_LXOR"},
                                                               {MPI_MAXLOC, "MPI_MAXLOC"},
                                                               {MPI_MINLOC, "MPI_MINLOC"}}};

}  // namespace

arithmetic arithmetic::opaque() { return {{}, for_all}; }

arithmetic arithmetic::of_pair(scalar value, scalar index) {
    return {{value, index}, for_all | bits<reduction::max_location, reduction::min_location>};
}

arithmetic arithmetic_of_named(MPI_Datatype type, std::size_t size) {
    if (const scalar_type* known = find_scalar_type(type)) return known->math;
    const auto pair_of = [&](family kind, std::size_t value_size) {
        return arithmetic::of_pair(arithmetic_of(kind, value_size).item.value, scalar::int32);
    };
    const auto twice = [&](family kind) {
        const scalar each = arithmetic_of(kind, size / 2).item.value;
        return arithmetic::of_pair(each, each);
    };
    if (type == MPI_FLOAT_INT || type == MPI_DOUBLE_INT) return pair_of(family::real, size - sizeof(int));
    if (type == MPI_SHORT_INT || type == MPI_LONG_INT) {
        return pair_of(family::signed_integer, size - sizeof(int));
    }
    if (type == MPI_LONG_DOUBLE_INT) return pair_of(family::long_double, sizeof(long double));
    if (type == MPI_2INT || type == MPI_2INTEGER) return twice(family::signed_integer);
    if (type == MPI_2REAL || type == MPI_2DOUBLE_PRECISION) return twice(family::real);
    for (const auto& [handle, kind] : named_scalars()) {
        if (handle == type) return arithmetic_of(kind, size);
    }
    return arithmetic_of(family_by_name(type), size);
}

arithmetic arithmetic_of_f90(int combiner, int precision, int range, std::size_t size) {
    if (combiner == MPI_COMBINER_F90_INTEGER) return arithmetic_of(family::signed_integer, size);
    // Long double and quadruple precision have one size, and Fortran picks the first that is precise enough.
    using limits = std::numeric_limits<long double>;
    const bool is_complex = combiner == MPI_COMBINER_F90_COMPLEX;
    const bool is_long = size == (is_complex ? 2 : 1) * sizeof(long double) &&
                         precision <= limits::digits10 && range < limits::max_exponent10;
    if (is_complex) return arithmetic_of(is_long ? family::long_complex : family::complex, size);
    return arithmetic_of(is_long ? family::long_double : family::real, size);
}

void fill_scalar_types() {
    // A zeroed slot would match a zeroed handle, so the first slot gets one that belongs elsewhere.
    scalar_types[0].handle = slot_of(MPI_INT) != 0 ? MPI_INT : MPI_DOUBLE;
    for (const auto& [handle, kind] : named_scalars()) {
        int size = 0;
        if (handle != MPI_DATATYPE_NULL) PMPI_Type_size(handle, &size);
        scalar_type& slot = scalar_types[slot_of(handle)];
        const arithmetic math = arithmetic_of(kind, static_cast<std::size_t>(size));
        if (slot.size == 0 && math.item.size() == static_cast<std::size_t>(size)) {
            slot = {handle, math, static_cast<std::uint8_t>(size),
                    math.allows(reduction::sum) ? word_kind_of(math.item.value) : word_kind::other};
        }
    }
    const std::array<MPI_Datatype, pair_types.size()> pairs{MPI_DOUBLE_INT,       MPI_2INT,     MPI_FLOAT_INT,
                                                            MPI_LONG_INT,         MPI_2INTEGER, MPI_2REAL,
                                                            MPI_2DOUBLE_PRECISION};
    std::ranges::transform(pairs, pair_types.begin(), [](MPI_Datatype handle) {
        int size = 0;
        if (handle != MPI_DATATYPE_NULL) PMPI_Type_size(handle, &size);
        if (size == 0) return scalar_type{};
        return scalar_type{handle, arithmetic_of_named(handle, static_cast<std::size_t>(size)),
                           static_cast<std::uint8_t>(size), word_kind::other};
    });
}

const scalar_type* find_pair_type(MPI_Datatype type) {
    const auto* found = std::ranges::find(pair_types, type, &scalar_type::handle);
    return found != pair_types.end() && found->size > 0 ? found : nullptr;
}

reduction reduction_of(MPI_Op op) {
    const auto* found = std::find_if(reductions.begin(), reductions.end(),
                                     [&](const auto& each) { return each.handle == op; });
    return static_cast<reduction>(found - reductions.begin());
}

const char* name_of(reduction op) { return reductions.at(static_cast<std::size_t>(op)).name; }

}  // namespace farside::mpi
