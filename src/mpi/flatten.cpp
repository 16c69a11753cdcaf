// Turns the constructor calls that made a datatype into a layout.
#include "mpi/flatten.hpp"

#include <span>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "mpi/type_arguments.hpp"

namespace farside::mpi {
namespace {

#if MPI_VERSION >= 5
constexpr int value_index_combiner = MPI_COMBINER_VALUE_INDEX;
#else
constexpr int value_index_combiner = 20;  // That of MPICH 5, which older builds serve too.
#endif

std::size_t size_of_type(MPI_Datatype type) {
    MPI_Count size = 0;
    PMPI_Type_size_x(type, &size);
    return static_cast<std::size_t>(size);
}

flat_type predefined(arithmetic math, std::size_t size, holes choice) {
    flat_type flat{.math = math, .is_predefined = true};
    if (!math.item.has_hole()) {
        flat.bytes = layout{size};
    } else if (choice == holes::include) {
        flat.bytes = layout{math.item.size()};
    } else {
        flat.bytes = layout{size_of(math.item.value)};
        flat.bytes.append(layout{size_of(math.item.index)},
                          static_cast<std::int64_t>(math.item.index_offset()));
    }
    return flat;
}

// Flattens a type that MPI_Type_get_contents returned, and gives up the reference that came with it.
flat_type take_part(MPI_Datatype& handle, holes choice) {
    flat_type part = flatten(handle, choice);
    if (!part.is_predefined) call_host<"MPI_Type_free">(&handle);
    part.is_predefined = false;
    return part;
}

flat_type flatten_struct(type_arguments& given, holes choice) {
    const std::size_t count = given.size();
    const auto lengths = given.list(count, &type_arguments::count);
    flat_type whole;
    for (std::size_t index = 0; index < count; ++index) {
        const flat_type part = take_part(given.types()[index], choice);
        const std::size_t bytes_before = whole.bytes.extent().bytes;
        whole.bytes.append(part.bytes, given.address(), static_cast<std::size_t>(lengths[index]),
                           part.extent);
        if (whole.bytes.extent().bytes == bytes_before) continue;
        whole.is_mixed |= part.is_mixed || (bytes_before > 0 && part.math.item != whole.math.item);
        whole.math = whole.is_mixed ? arithmetic::opaque() : part.math;
    }
    return whole;
}

layout indexed(type_arguments& given, const flat_type& part) {
    const int combiner = given.combiner();
    const bool one_length = combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    const bool in_bytes = combiner == MPI_COMBINER_HINDEXED || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    const std::size_t count = given.size();
    const type_arguments::numbers lengths = given.skip_counts(one_length ? 1 : count);
    const type_arguments::numbers starts = in_bytes ? given.skip_addresses(count) : given.skip_counts(count);
    const std::int64_t unit = in_bytes ? 1 : part.extent;
    const std::size_t length_step = one_length ? 0 : 1;
    return layout::of_blocks(part.bytes, part.extent, count, [=](std::size_t index) {
        return std::pair{checked_product(starts[index], unit), lengths[index * length_step]};
    });
}

// Calls visit(dimension, bytes between its indices), from the dimension that varies fastest.
template <class Visit>
void for_each_dimension(std::span<const std::int64_t> sizes, int order, std::int64_t stride, Visit visit) {
    for (std::size_t step = 0; step < sizes.size(); ++step) {
        const std::size_t dimension = order == MPI_ORDER_C ? sizes.size() - 1 - step : step;
        visit(dimension, stride);
        stride = checked_product(stride, sizes[dimension]);
    }
}

void cut_subarray(type_arguments& given, flat_type& part) {
    const auto dimensions = static_cast<std::size_t>(given.integer());
    const auto sizes = given.list(dimensions, &type_arguments::count);
    const auto taken = given.list(dimensions, &type_arguments::count);
    const auto starts = given.list(dimensions, &type_arguments::count);
    for_each_dimension(sizes, given.integer(), part.extent, [&](std::size_t dimension, std::int64_t stride) {
        part.bytes.repeat(static_cast<std::size_t>(taken[dimension]), stride)
            .shift(checked_product(starts[dimension], stride));
    });
}

// Keeps the blocks of one dimension that fall to the process at `position` when they are dealt round.
void deal(layout& inner, std::int64_t stride, std::int64_t size, std::int64_t block, std::int64_t position,
          std::int64_t processes) {
    const std::int64_t cycle = checked_product(block, processes);
    const std::int64_t from_first = std::max<std::int64_t>(size - position * block, 0);
    const std::int64_t whole_blocks = from_first / cycle + (from_first % cycle >= block ? 1 : 0);
    const std::int64_t last_block = std::max<std::int64_t>(from_first - whole_blocks * cycle, 0);
    const layout one = inner;
    inner.repeat(static_cast<std::size_t>(block), stride)
        .repeat(static_cast<std::size_t>(whole_blocks), checked_product(cycle, stride))
        .append(one, checked_product(whole_blocks * cycle, stride), static_cast<std::size_t>(last_block),
                stride)
        .shift(checked_product(position * block, stride));
}

void cut_darray(type_arguments& given, flat_type& part) {
    given.integer();  // The number of processes.
    std::int64_t rank = given.integer();
    const auto dimensions = static_cast<std::size_t>(given.integer());
    const auto sizes = given.list(dimensions, &type_arguments::count);
    const auto distributions = given.list(dimensions, &type_arguments::integer);
    const auto blocks = given.list(dimensions, &type_arguments::integer);
    const auto processes = given.list(dimensions, &type_arguments::integer);
    std::vector<std::int64_t> position(dimensions);  // The grid is in C's order, whatever the array's.
    for (std::size_t dimension = dimensions; dimension-- > 0; rank /= processes[dimension]) {
        position[dimension] = rank % processes[dimension];
    }
    for_each_dimension(sizes, given.integer(), part.extent, [&](std::size_t dimension, std::int64_t stride) {
        const std::int64_t size = sizes[dimension];
        const std::int64_t among = processes[dimension];
        std::int64_t block = blocks[dimension];
        if (block == MPI_DISTRIBUTE_DFLT_DARG || distributions[dimension] == MPI_DISTRIBUTE_NONE) {
            block = distributions[dimension] == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + among - 1) / among;
        }
        deal(part.bytes, stride, size, std::max<std::int64_t>(block, 1), position[dimension], among);
    });
}

void build_from(flat_type& part, type_arguments& given) {
    switch (given.combiner()) {
        case MPI_COMBINER_DUP:
        case MPI_COMBINER_RESIZED: return;
        case MPI_COMBINER_CONTIGUOUS: part.bytes.repeat(given.size(), part.extent); return;
        case MPI_COMBINER_VECTOR:
        case MPI_COMBINER_HVECTOR: {
            const std::size_t count = given.size();
            part.bytes.repeat(given.size(), part.extent);
            const bool in_bytes = given.combiner() == MPI_COMBINER_HVECTOR;
            part.bytes.repeat(count,
                              in_bytes ? given.address() : checked_product(given.count(), part.extent));
            return;
        }
        case MPI_COMBINER_INDEXED:
        case MPI_COMBINER_HINDEXED:
        case MPI_COMBINER_INDEXED_BLOCK:
        case MPI_COMBINER_HINDEXED_BLOCK: part.bytes = indexed(given, part); return;
        case MPI_COMBINER_SUBARRAY: return cut_subarray(given, part);
        case MPI_COMBINER_DARRAY: return cut_darray(given, part);
        default:
            fail(errc::type, "the datatype's combiner {} is not in MPI 5. Use a standard constructor.",
                 given.combiner());
    }
}

flat_type flatten_bytes(MPI_Datatype type, holes choice) {
    type_arguments given{type};
    switch (given.combiner()) {
        case MPI_COMBINER_NAMED:
            return predefined(arithmetic_of_named(type, size_of_type(type)), size_of_type(type), choice);
        case MPI_COMBINER_F90_INTEGER:
        case MPI_COMBINER_F90_REAL:
        case MPI_COMBINER_F90_COMPLEX: {
            const int precision = given.integer();
            const int range = given.combiner() == MPI_COMBINER_F90_INTEGER ? precision : given.integer();
            const std::size_t size = size_of_type(type);
            return predefined(arithmetic_of_f90(given.combiner(), precision, range, size), size, choice);
        }
        case MPI_COMBINER_STRUCT: return flatten_struct(given, choice);
        default: break;
    }
    if (given.combiner() == value_index_combiner) {
        const auto scalar_of = [&](std::size_t index) {
            return take_part(given.types()[index], choice).math.item.value;
        };
        return predefined(arithmetic::of_pair(scalar_of(0), scalar_of(1)), size_of_type(type), choice);
    }
    flat_type flat = take_part(given.types().front(), choice);
    build_from(flat, given);
    return flat;
}

}  // namespace

flat_type flatten(MPI_Datatype type, holes choice) {
    if (const scalar_type* known = find_scalar_type(type)) {
        return {
            .bytes = layout{known->size}, .extent = known->size, .math = known->math, .is_predefined = true};
    }
    flat_type flat = flatten_bytes(type, choice);
    MPI_Aint lower_bound = 0;
    MPI_Aint extent = 0;
    PMPI_Type_get_extent(type, &lower_bound, &extent);
    flat.extent = extent;
    flat.bytes.settle();
    return flat;
}

}  // namespace farside::mpi
