// The sweep's operations that fetch, or return a request.
#include <fmt/core.h>

#include "basic_type.hpp"
#include "sweep.hpp"

namespace bench {
namespace {

void time_operation(trial& run, verb what, std::size_t width, bool has_request) {
    const plan moves{.count = std::clamp<std::size_t>(spare_words / width, 1, 256), .width = width};
    run.fill(moves.window_words());
    run.time_in_lock_all(run.rank == 0, moves.count, [&](std::size_t pass) {
        for (std::size_t index = 0; index < moves.count; ++index) {
            MPI_Request request = MPI_REQUEST_NULL;
            issue_planned(run, what, moves, pass, index, has_request ? &request : nullptr);
            has_request ? run.mpi.Wait(&request, MPI_STATUS_IGNORE) : run.mpi.Win_flush(1, run.window.handle);
        }
        if (has_request) {
            run.mpi.Win_flush(1, run.window.handle);  // A request is complete at the origin only.
        }
    });
    check_planned(run, what, moves);
}

// Each call has an item of its own. MPI_OP_NULL stands for a compare-and-swap that succeeds.
void time_atomic(trial& run, const basic& item, MPI_Op op) {
    constexpr std::size_t count = 256;
    const std::size_t bytes = count * item.size;
    std::array<std::vector<std::byte>, 3> values;  // The window's first, and then each pass's operands.
    for (std::size_t step = 0; step < values.size(); ++step) {
        values[step].resize(bytes);
        item.fill(values[step].data(), count, run.seed + step, 41);
    }
    std::vector<std::byte> fetched(2 * bytes);
    auto* memory = reinterpret_cast<std::byte*>(run.window.memory);
    run.with_own_memory([&] { std::copy_n(values[0].data(), bytes, memory); });
    run.mpi.Barrier(MPI_COMM_WORLD);
    run.time_in_lock_all(run.rank == 0, count, [&](std::size_t pass) {
        for (std::size_t offset = 0; offset < bytes; offset += item.size) {
            const std::byte* operand = &values[pass + 1][offset];
            std::byte* to = &fetched[pass * bytes + offset];
            const MPI_Aint at = run.window.at(1, 0) + static_cast<MPI_Aint>(offset);
            op == MPI_OP_NULL ? run.mpi.Compare_and_swap(operand, &values[pass][offset], to, item.type, 1, at,
                                                         run.window.handle)
                              : run.mpi.Fetch_and_op(operand, to, item.type, 1, at, op, run.window.handle);
            run.mpi.Win_flush(1, run.window.handle);
        }
    });
    std::vector<std::byte>& model = values[0];
    for (std::size_t pass = 0; pass < 2; ++pass) {
        run.expect(run.rank == 1 || std::equal(model.begin(), model.end(), &fetched[pass * bytes]));
        if (op == MPI_OP_NULL || op == MPI_REPLACE) {
            model = values[pass + 1];
        } else if (op != MPI_NO_OP) {
            MPI_Reduce_local(values[pass + 1].data(), model.data(), count, item.type, op);
        }
    }
    run.with_own_memory([&] { run.expect(run.rank == 0 || std::equal(model.begin(), model.end(), memory)); });
}

}  // namespace

void add_operation_cases(std::vector<bench_case>& cases) {
    for (const std::size_t width :
         {1U, 13U, 1001U, 125'001U, unsigned{largest_sweep_bytes / sizeof(word) - 1}}) {
        const auto add = [&](const char* name, verb what, bool has_request) {
            cases.push_back({fmt::format("Operation: {} of {} bytes", name, width * sizeof(word)),
                             [=](trial& run) { time_operation(run, what, width, has_request); }});
        };
        add("Get_accumulate", verb::get_accumulate, false);
        add("Rput", verb::put, true);
        add("Rget", verb::get, true);
        add("Raccumulate", verb::accumulate, true);
        add("Rget_accumulate", verb::get_accumulate, true);
    }
    for (const basic& item :
         {basic_of<std::uint8_t>("uint8", MPI_UINT8_T), basic_of<short>("short", MPI_SHORT),
          basic_of<int>("int", MPI_INT), basic_of<long>("long", MPI_LONG),
          basic_of<float>("float", MPI_FLOAT), basic_of<double>("double", MPI_DOUBLE)}) {
        const auto add = [&](const char* name, MPI_Op op) {
            cases.push_back({fmt::format("Operation: {} of {}", name, item.name),
                             [=](trial& run) { time_atomic(run, item, op); }});
        };
        add("Fetch_and_op(SUM)", MPI_SUM);
        add("Fetch_and_op(MAX)", MPI_MAX);
        add("Fetch_and_op(REPLACE)", MPI_REPLACE);
        add("Fetch_and_op(NO_OP)", MPI_NO_OP);
        if (item.type != MPI_FLOAT && item.type != MPI_DOUBLE) add("Compare-and-swap", MPI_OP_NULL);
    }
}

}  // namespace bench
