#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "test_window.hpp"

namespace bench {

// One round of one case, on one rank.
struct trial {
    const calls& mpi;
    test_window& window;
    const std::string& flavor;
    word* source;  // The same on all ranks, with a different value in every word.
    word* results;
    int rank;
    int ranks;
    std::uint64_t seed;  // New for every trial, so that nothing left by an earlier one passes.

    double ns = 0;  // Per operation, as this rank saw it.
    bool right = true;
    bool was_refused = false;  // The MPI returned an error, at one of its limits.

    int peer() const { return rank + 1 == ranks ? 0 : rank + 1; }  // In a crowd, the next of a ring.
    word initial(int owner, std::size_t index) const {
        return static_cast<word>((seed * 7919 + index * 2 + static_cast<std::size_t>(owner)) % 1000000007);
    }
    void expect(bool truth) { right = right && truth; }

    // Gives the window its initial values, and then meets the other ranks.
    void fill(std::size_t words) const {
        with_own_memory([&] {
            for (std::size_t index = 0; index < words; ++index) window.memory[index] = initial(rank, index);
        });
        mpi.Barrier(MPI_COMM_WORLD);
    }

    template <class Use>
    void with_own_memory(Use use) const {
        mpi.Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window.handle);
        use();
        mpi.Win_unlock(rank, window.handle);
    }

    // Runs body(0) to warm up, and then times body(1), which does `count` operations. A rank that is not
    // `active` waits in a barrier meanwhile.
    template <class Body>
    void time(bool active, std::size_t count, Body body) {
        if (active) body(std::size_t{0});
        mpi.Barrier(MPI_COMM_WORLD);  // Or ranks that should contend could take turns.
        if (active) {
            const auto start = std::chrono::steady_clock::now();
            body(std::size_t{1});
            ns = std::chrono::duration<double, std::nano>{std::chrono::steady_clock::now() - start}.count() /
                 static_cast<double>(count);
        }
        mpi.Barrier(MPI_COMM_WORLD);
    }

    template <class Body>
    void time_in_lock_all(bool active, std::size_t count, Body body) {
        mpi.Win_lock_all(0, window.handle);
        mpi.Barrier(MPI_COMM_WORLD);
        time(active, count, body);
        mpi.Win_unlock_all(window.handle);
        mpi.Barrier(MPI_COMM_WORLD);
    }
};

struct bench_case {
    std::string name;
    std::function<void(trial&)> run;
    bool in_mean = true;
    std::function<void(trial&)> run_on_host{};  // If the host must do it another way.
    bool needs_strong_window = false;
    bool needs_dynamic_window = false;
};

inline constexpr std::size_t large_bytes = 3 << 20;
inline constexpr std::size_t largest_sweep_bytes = 256 << 20;
// Beyond the largest transfer, in the window and both buffers.
inline constexpr std::size_t spare_words = 1 << 16;

// Cases of cases.cpp that other files build on.
void hand_over_with_flag(trial& run);
void put_and_flush(trial& run, std::size_t bytes);
void short_lived_windows(trial& run, std::size_t count);

std::vector<bench_case> extension_cases(const std::vector<std::size_t>& further_sizes);
std::vector<bench_case> sweep_cases();
std::vector<bench_case> crowd_cases();
std::vector<bench_case> thread_cases(std::size_t threads);
std::vector<bench_case> all_cases(const std::vector<std::size_t>& further_sizes);

}  // namespace bench
