#pragma once

#include <gtest/gtest.h>
#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#ifdef MPI_ABI_VERSION  // It has only the newer names.
#define MPI_Win_c2f MPI_Win_toint
#define MPI_Win_f2c MPI_Win_fromint
#define MPI_Request_c2f MPI_Request_toint
#define MPI_Request_f2c MPI_Request_fromint
#endif

int world_rank();
int world_size();
inline int next_rank() { return (world_rank() + 1) % world_size(); }
inline int previous_rank() { return (world_rank() + world_size() - 1) % world_size(); }
inline void barrier() { MPI_Barrier(MPI_COMM_WORLD); }
bool threads_are_allowed();
bool world_spans_hosts();
bool is_hostile();
// The one that the settings and the devices call for.
std::string network_due();
// Whether this rank reaches that one over a network.
bool is_remote(int rank);

// For a test that has lost a peer, and found all as it should be.
[[noreturn]] void end_job();

int class_of(int code);
std::string message_of(int code);
std::optional<std::string> info_of(MPI_Win win, const char* key);
void expect_served(MPI_Win win);

void* find_call(const char* name);
bool host_has(const char* name);

// For a call that not every mpi.h declares.
template <class... Args>
int call_by_name(const char* name, Args... arguments) {
    return reinterpret_cast<int (*)(Args...)>(find_call(name))(arguments...);
}

class info_with {
public:
    info_with(const char* key, const char* value) {
        MPI_Info_create(&handle_);
        MPI_Info_set(handle_, key, value);
    }
    info_with(const info_with&) = delete;
    info_with& operator=(const info_with&) = delete;
    ~info_with() { MPI_Info_free(&handle_); }

    operator MPI_Info() const { return handle_; }  // NOLINT(google-explicit-constructor)

private:
    MPI_Info handle_ = MPI_INFO_NULL;
};

enum class flavor { allocated, shared, created, created_on_mpi_memory, dynamic, dynamic_on_mpi_memory };
inline constexpr int flavor_count = 6;

// A zeroed window over all ranks, with a displacement unit of one byte. Between hosts, where
// there can be no shared one, it is allocated instead.
class test_window {
public:
    test_window(flavor kind, std::size_t bytes, MPI_Info info = MPI_INFO_NULL);
    test_window(const test_window&) = delete;
    test_window& operator=(const test_window&) = delete;
    ~test_window();

    operator MPI_Win() const { return handle_; }  // NOLINT(google-explicit-constructor)
    MPI_Aint at(int rank, std::size_t offset = 0) const {
        return bases_[static_cast<std::size_t>(rank)] + static_cast<MPI_Aint>(offset);
    }
    template <class T = std::byte>
    std::span<T> memory() const {
        return {static_cast<T*>(base_), bytes_ / sizeof(T)};
    }

    // Runs `use` on this rank's memory, between two barriers and under a lock.
    template <class Use>
    void locally(Use use) const {
        barrier();
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank(), 0, handle_);
        use();
        MPI_Win_unlock(world_rank(), handle_);
        barrier();
    }

private:
    flavor kind_;
    std::size_t bytes_;
    void* base_ = nullptr;
    MPI_Win handle_ = MPI_WIN_NULL;
    std::vector<MPI_Aint> bases_;
};

class lock_all_epoch {
public:
    explicit lock_all_epoch(MPI_Win win) : win_{win} { MPI_Win_lock_all(0, win); }
    lock_all_epoch(const lock_all_epoch&) = delete;
    lock_all_epoch& operator=(const lock_all_epoch&) = delete;
    ~lock_all_epoch() { MPI_Win_unlock_all(win_); }

private:
    MPI_Win win_;
};

MPI_Group group_of(const std::vector<int>& ranks);

// The offset of each byte of a datatype, in order, as the host's own packing sees it.
std::vector<std::ptrdiff_t> typemap_of(MPI_Datatype type, int count = 1);
// Intel MPI's packing ignores the gaps of some distributed arrays, and so is no reference for them.
bool host_packs_darrays_wrongly();

// Rank 1 starts a message that needs its help, and calls await(). Rank 0 calls answer() once it has all of
// it.
void await_with_a_message_pending(const std::function<void()>& answer, const std::function<void()>& await);

class EveryFlavor : public testing::TestWithParam<flavor> {};
