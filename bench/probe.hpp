#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "test_window.hpp"

namespace bench {

// The cores of a virtual machine drift between sharing a cache and not, which changes most times threefold.
// Times are comparable only within one of those states, and a cache line's round trip tells which it is.
// Ranks on different hosts have no line to pass, and no such state. Nor has a crowd, whose ranks
// would spin here while they wait for a core.
class core_probe {
public:
    static constexpr double near_limit_ns = 250;

    core_probe(const calls& host, int rank) : host_{host}, rank_{rank} {
        MPI_Aint size = 0;
        int unit = 0;
        if (size_of(MPI_COMM_WORLD) != 2 || !ranks_share_memory() ||
            host.Win_allocate_shared(rank == 0 ? 64 : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &ball_,
                                     &window_) != MPI_SUCCESS) {
            window_ = MPI_WIN_NULL;
            return;
        }
        host.Win_shared_query(window_, 0, &size, &unit, &ball_);
        if (rank == 0) ball_->store(0);
        host.Barrier(MPI_COMM_WORLD);
    }
    core_probe(const core_probe&) = delete;
    core_probe& operator=(const core_probe&) = delete;
    ~core_probe() {
        if (has_shared_memory()) host_.Win_free(&window_);
    }

    bool has_shared_memory() const { return window_ != MPI_WIN_NULL; }

    // Collective.
    bool cores_are_near() {
        if (!has_shared_memory()) return false;
        constexpr int trips = 32;
        double best_ns = near_limit_ns;
        for (int attempt = 0; attempt < 4; ++attempt) {
            const auto start = std::chrono::steady_clock::now();
            for (int trip = 0; trip < trips; ++trip) bounce();
            const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
            best_ns = std::min(best_ns, time.count() / trips);
        }
        MPI_Bcast(&best_ns, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        return best_ns < near_limit_ns;
    }

private:
    void bounce() {
        const long turn = 2 * trips_++ + rank_;
        for (int spins = 0; ball_->load(std::memory_order_acquire) != turn; ++spins) {
            if (spins > 20'000) std::this_thread::yield();
        }
        ball_->store(turn + 1, std::memory_order_release);
    }

    const calls& host_;
    int rank_;
    MPI_Win window_ = MPI_WIN_NULL;
    std::atomic<long>* ball_ = nullptr;
    long trips_ = 0;
};

}  // namespace bench
