// mpirun -n RANKS halo_exchange: a stencil on a periodic grid, of which each rank has some columns. The edge
// columns go to the neighbours as strided puts, and a notification takes the place of a barrier.
#include <array>
#include <farside/mpi.hpp>
#include <iostream>
#include <vector>

constexpr std::size_t rows = 64;
constexpr std::size_t columns = 30;
constexpr std::size_t width = columns + 2;  // With a halo on each side.
constexpr std::uint64_t steps = 200;
constexpr farside::counter from_left{0};
constexpr farside::counter from_right{1};

using cell = std::uint64_t;
using grid = std::array<cell, rows * width>;

cell initial(std::size_t row, std::size_t column) { return row * 1000003 + column * column; }

cell stencil(cell left, cell right, cell up, cell down) { return 3 * left + 5 * right + 7 * up + 11 * down; }

// The two grids take turns. A neighbour can be only one step ahead, so it never writes a halo that is being
// read.
const grid& simulate(const farside::group& ring, const farside::region& own) {
    const auto rank = static_cast<std::size_t>(ring.own_rank());
    const std::span<grid> grids = own.as<grid>();
    for (std::size_t at = 0; at < rows * width; ++at) {
        grids[0][at] = initial(at / width, rank * columns + at % width - 1);
    }
    const std::vector<farside::region_key> keys = ring.all_gather(own.key());
    farside::remote_region left = ring.open(keys[(rank + keys.size() - 1) % keys.size()]);
    farside::remote_region right = ring.open(keys[(rank + 1) % keys.size()]);

    constexpr farside::strided column{rows, sizeof(cell), width * sizeof(cell), width * sizeof(cell)};
    for (std::uint64_t step = 0; step < steps; ++step) {
        const std::span<cell> old = grids[step % 2];
        const std::size_t start = step % 2 * sizeof(grid);
        left.put(farside::byte_offset{start + (width - 1) * sizeof(cell)}, old.subspan(1), column);
        left.notify(from_right);
        right.put(farside::byte_offset{start}, old.subspan(columns), column);
        right.notify(from_left);
        own.wait(from_left, step + 1);
        own.wait(from_right, step + 1);
        for (std::size_t at = 0; at < old.size(); ++at) {
            if (at % width == 0 || at % width == width - 1) continue;
            grids[(step + 1) % 2][at] =
                stencil(old[at - 1], old[at + 1], old[(at + old.size() - width) % old.size()],
                        old[(at + width) % old.size()]);
        }
        ring.flush_local();
    }
    ring.barrier();
    return grids[steps % 2];
}

// The same on the whole grid, by one process.
bool is_right(const grid& part, std::size_t rank, std::size_t ranks) {
    const std::size_t all = ranks * columns;
    std::vector<cell> whole(rows * all);
    for (std::size_t at = 0; at < whole.size(); ++at) whole[at] = initial(at / all, at % all);
    for (std::uint64_t step = 0; step < steps; ++step) {
        const std::vector<cell> old = whole;
        for (std::size_t at = 0, start = 0; at < old.size(); start = ++at / all * all) {
            whole[at] = stencil(old[start + (at + all - 1) % all], old[start + (at + 1) % all],
                                old[(at + old.size() - all) % old.size()], old[(at + all) % old.size()]);
        }
    }
    for (std::size_t at = 0; at < rows * columns; ++at) {
        if (part[at / columns * width + at % columns + 1] !=
            whole[at / columns * all + rank * columns + at % columns]) {
            return false;
        }
    }
    return true;
}

int main(int argc, char** argv) try {
    MPI_Init(&argc, &argv);
    const farside::group ring = farside::group_of(MPI_COMM_WORLD);
    const farside::region own =
        ring.allocate(2 * sizeof(grid), {.access = farside::access_flags::write, .counters = 2});
    const auto rank = static_cast<std::size_t>(ring.own_rank());
    if (!is_right(simulate(ring, own), rank, static_cast<std::size_t>(ring.size()))) {
        throw std::runtime_error{"A cell is wrong."};
    }
    std::cout << "Rank " + std::to_string(rank) + " has the right cells.\n";
    MPI_Finalize();
} catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
}
