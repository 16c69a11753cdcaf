#include "random_types.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "support.hpp"

namespace {

MPI_Aint extent_of(MPI_Datatype type) {
    MPI_Aint low = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(type, &low, &extent);
    return extent;
}

// Blocks that do not overlap, in shuffled order.
struct blocks {
    std::vector<int> lengths;
    std::vector<int> starts;

    void add(dice& roll, int length) {
        end_ += roll.below(3);
        lengths.push_back(length);
        starts.push_back(std::exchange(end_, end_ + length));
        const auto other = static_cast<std::size_t>(roll.below(count()));
        std::swap(lengths.back(), lengths[other]);
        std::swap(starts.back(), starts[other]);
    }
    int count() const { return static_cast<int>(lengths.size()); }
    std::vector<MPI_Aint> starts_in_bytes(MPI_Aint unit) const {
        std::vector<MPI_Aint> bytes{starts.begin(), starts.end()};
        for (MPI_Aint& each : bytes) each *= unit;
        return bytes;
    }

private:
    int end_ = 0;
};

void make_indexed(dice& roll, MPI_Datatype part, MPI_Datatype& made) {
    const int kind = roll.below(5);
    const int length = roll.between(1, 3);
    blocks list;
    for (int left = roll.between(1, 6); left > 0; --left) {
        list.add(roll, kind < 2 || list.count() == 0 ? length : roll.below(4));
    }
    const auto bytes = list.starts_in_bytes(extent_of(part));
    const std::vector<MPI_Datatype> parts(list.lengths.size(), part);
    switch (kind) {
        case 0: MPI_Type_create_indexed_block(list.count(), length, list.starts.data(), part, &made); break;
        case 1: MPI_Type_create_hindexed_block(list.count(), length, bytes.data(), part, &made); break;
        case 2: MPI_Type_indexed(list.count(), list.lengths.data(), list.starts.data(), part, &made); break;
        case 3: MPI_Type_create_hindexed(list.count(), list.lengths.data(), bytes.data(), part, &made); break;
        default: MPI_Type_create_struct(list.count(), list.lengths.data(), bytes.data(), parts.data(), &made);
    }
}

void make_subarray(dice& roll, MPI_Datatype part, MPI_Datatype& made) {
    std::array<int, 3> sizes{};
    std::array<int, 3> taken{};
    std::array<int, 3> starts{};
    for (std::size_t dimension = 0; dimension < sizes.size(); ++dimension) {
        sizes[dimension] = roll.between(1, 6);
        taken[dimension] = roll.between(1, sizes[dimension]);
        starts[dimension] = roll.between(0, sizes[dimension] - taken[dimension]);
    }
    const int order = roll.coin() ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Type_create_subarray(roll.between(1, 3), sizes.data(), taken.data(), starts.data(), order, part,
                             &made);
}

void make_darray(dice& roll, MPI_Datatype part, MPI_Datatype& made) {
    constexpr std::array<int, 3> kinds{MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    std::array<int, 2> sizes{};
    std::array<int, 2> distributions{};
    std::array<int, 2> arguments{};
    std::array<int, 2> grid{};
    for (std::size_t dimension = 0; dimension < sizes.size(); ++dimension) {
        sizes[dimension] = roll.between(7, 13);
        distributions[dimension] = kinds[static_cast<std::size_t>(roll.below(3))];
        grid[dimension] = distributions[dimension] == MPI_DISTRIBUTE_NONE ? 1 : roll.between(1, 3);
        const bool has_block = distributions[dimension] == MPI_DISTRIBUTE_CYCLIC && roll.coin();
        arguments[dimension] = has_block ? roll.between(1, 3) : MPI_DISTRIBUTE_DFLT_DARG;
    }
    const int order = roll.coin() ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Type_create_darray(grid[0] * grid[1], roll.below(grid[0] * grid[1]), 2, sizes.data(),
                           distributions.data(), arguments.data(), grid.data(), order, part, &made);
}

// Moves the elements to start at offset 0 or just after, within an extent that starts at 0.
MPI_Datatype framed(dice& roll, MPI_Datatype type, MPI_Aint unit) {
    MPI_Aint low = 0;
    MPI_Aint span = 0;
    MPI_Type_get_true_extent(type, &low, &span);
    const MPI_Aint shift = roll.below(2) * unit - low;
    MPI_Datatype shifted = MPI_DATATYPE_NULL;
    MPI_Datatype made = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed_block(1, 1, &shift, type, &shifted);
    MPI_Type_create_resized(shifted, 0, (low + shift + span + unit - 1) / unit * unit + roll.below(2) * unit,
                            &made);
    MPI_Type_free(&shifted);
    MPI_Type_free(&type);
    return made;
}

}  // namespace

MPI_Datatype random_type(dice& roll, MPI_Datatype base, int depth) {
    MPI_Datatype part = depth > 1 && roll.coin() ? random_type(roll, base, depth - 1) : base;
    MPI_Datatype made = MPI_DATATYPE_NULL;
    const int count = roll.between(1, 9);
    const int length = roll.between(1, 4);
    const int stride = (length + roll.below(3)) * (roll.below(4) == 0 ? -1 : 1);
    switch (roll.below(8)) {
        case 0: MPI_Type_dup(part, &made); break;
        case 1: MPI_Type_contiguous(count, part, &made); break;
        // Open MPI takes a stride of -1 byte for no stride at all.
        case 2: MPI_Type_vector(count, length, stride == -1 ? -2 : stride, part, &made); break;
        case 3:
            MPI_Type_create_hvector(count, length, (stride == -1 ? -2 : stride) * extent_of(part), part,
                                    &made);
            break;
        case 4: make_subarray(roll, part, made); break;
        case 5: (host_packs_darrays_wrongly() ? make_subarray : make_darray)(roll, part, made); break;
        default: make_indexed(roll, part, made);
    }
    if (part != base) MPI_Type_free(&part);
    made = framed(roll, made, extent_of(base));
    MPI_Type_commit(&made);
    return made;
}

MPI_Datatype random_type_of_size(dice& roll, MPI_Datatype base, int count) {
    MPI_Datatype made = MPI_DATATYPE_NULL;
    const int kind = roll.below(3);
    int length = roll.between(1, 12);
    while (count % length != 0) --length;
    if (kind == 0) {
        MPI_Type_contiguous(count, base, &made);
    } else if (kind == 1) {
        MPI_Type_vector(count / length, length, length + roll.between(1, 2), base, &made);
    } else {
        blocks list;
        for (int left = count; left > 0; left -= length) {
            length = std::min(left, roll.between(1, 1 + count / 5));
            list.add(roll, length);
        }
        MPI_Type_indexed(list.count(), list.lengths.data(), list.starts.data(), base, &made);
    }
    MPI_Type_commit(&made);
    return made;
}
