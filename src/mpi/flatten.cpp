// Turns the constructor calls that made a datatype into a layout.
#include "mpi/flatten.hpp"

#include <forward_list>
#include <optional>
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

// A datatype whose parts are being flattened, one after the other.
class unfinished_type {
public:
    unfinished_type(MPI_Datatype type, holes choice) : type_{type}, given_{type}, choice_{choice} {
        if (given_.combiner() == MPI_COMBINER_STRUCT) lengths_ = given_.skip_counts(given_.size());
    }

    // Nothing once it has them all.
    std::optional<MPI_Datatype> next_part() {
        return taken_ < given_.types().size() ? std::optional{given_.types()[taken_]} : std::nullopt;
    }

    // Also gives up the reference that came with the part. A struct often names one part several times in a
    // row.
    void take(flat_type&& part) {
        const std::span<MPI_Datatype> handles = given_.types();
        const bool is_predefined = part.is_predefined;
        for (bool is_repeated = true; is_repeated; ++taken_) {
            is_repeated = taken_ + 1 < handles.size() && handles[taken_ + 1] == handles[taken_];
            if (!is_predefined) call_host<"MPI_Type_free">(&handles[taken_]);
            if (given_.combiner() == MPI_COMBINER_STRUCT) {
                add_member(part, is_repeated);
            } else if (given_.combiner() == value_index_combiner) {
                (taken_ == 0 ? flat_.math.item.value : flat_.math.item.index) = part.math.item.value;
            } else {
                flat_ = {.bytes = std::move(part.bytes),
                         .extent = part.extent,
                         .math = part.math,
                         .is_mixed = part.is_mixed};
                build_from(flat_, given_);
            }
        }
    }

    flat_type finish() {
        if (const std::optional<arithmetic> math = arithmetic_if_predefined()) {
            flat_ = predefined(*math, size_of_type(type_), choice_);
        }
        MPI_Aint lower_bound = 0;
        MPI_Aint extent = 0;
        PMPI_Type_get_extent(type_, &lower_bound, &extent);
        flat_.extent = extent;
        return std::move(flat_);
    }

private:
    void add_member(flat_type& part, bool is_needed_again) {
        const std::size_t bytes_before = flat_.bytes.extent().bytes;
        const std::int64_t offset = given_.address();
        const auto copies = static_cast<std::size_t>(lengths_[taken_]);
        if (bytes_before == 0 && !is_needed_again) {
            // A struct that grows by one member at each level is then not copied at each.
            flat_.bytes = std::move(part.bytes.repeat(copies, part.extent).shift(offset));
        } else {
            flat_.bytes.append(part.bytes, offset, copies, part.extent);
        }
        if (flat_.bytes.extent().bytes == bytes_before) return;
        flat_.is_mixed |= part.is_mixed || (bytes_before > 0 && part.math.item != flat_.math.item);
        flat_.math = flat_.is_mixed ? arithmetic::opaque() : part.math;
    }

    std::optional<arithmetic> arithmetic_if_predefined() {
        const int combiner = given_.combiner();
        if (combiner == MPI_COMBINER_NAMED) return arithmetic_of_named(type_, size_of_type(type_));
        if (combiner == value_index_combiner)
            return arithmetic::of_pair(flat_.math.item.value, flat_.math.item.index);
        if (combiner != MPI_COMBINER_F90_INTEGER && combiner != MPI_COMBINER_F90_REAL &&
            combiner != MPI_COMBINER_F90_COMPLEX) {
            return std::nullopt;
        }
        const int precision = given_.integer();
        const int range = combiner == MPI_COMBINER_F90_INTEGER ? precision : given_.integer();
        return arithmetic_of_f90(combiner, precision, range, size_of_type(type_));
    }

    MPI_Datatype type_;
    type_arguments given_;
    holes choice_;
    type_arguments::numbers lengths_{};  // Of a struct's members.
    std::size_t taken_ = 0;
    flat_type flat_;
};

}  // namespace

// A program may nest types deeper than the stack would allow a recursion.
flat_type flatten(MPI_Datatype type, holes choice) {
    unfinished_type whole{type, choice};
    std::forward_list<unfinished_type> parts;  // The innermost first.
    const auto innermost = [&]() -> unfinished_type& { return parts.empty() ? whole : parts.front(); };
    while (whole.next_part()) {
        if (const std::optional<MPI_Datatype> next = innermost().next_part(); !next) {
            flat_type finished = parts.front().finish();
            parts.pop_front();
            innermost().take(std::move(finished));
        } else if (const scalar_type* known = find_scalar_type(*next)) {
            innermost().take({.bytes = layout{known->size},
                              .extent = known->size,
                              .math = known->math,
                              .is_predefined = true});
        } else {
            parts.emplace_front(*next, choice);
        }
    }
    flat_type flat = whole.finish();
    flat.bytes.settle();
    return flat;
}

}  // namespace farside::mpi
