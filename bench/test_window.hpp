#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "calls.hpp"

namespace bench {

// Every word holds a whole number, so that sums are exact.
using word = double;

struct heap_words {
    explicit heap_words(std::size_t count)
        : data{static_cast<word*>(std::aligned_alloc(64, (count + 7) / 8 * 64)), std::free} {}
    std::unique_ptr<word, void (*)(void*)> data;
};

inline int size_of(MPI_Comm ranks) {
    int size = 0;
    MPI_Comm_size(ranks, &size);
    return size;
}

// Collective.
inline bool ranks_share_memory() {
    MPI_Comm neighbours = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
    const bool has_all = size_of(neighbours) == size_of(MPI_COMM_WORLD);
    MPI_Comm_free(&neighbours);
    return has_all;
}

// A window of all ranks. Created and dynamic ones are on plain heap memory.
class test_window {
public:
    test_window(const calls& mpi, const std::string& flavor, std::size_t words) : mpi_{mpi} {
        const auto bytes = static_cast<MPI_Aint>(words * sizeof(word));
        if (flavor == "allocated" || flavor == "shared") {
            const auto allocate = flavor == "shared" ? mpi.Win_allocate_shared : mpi.Win_allocate;
            made_ = allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &handle) == MPI_SUCCESS;
            return;
        }
        heap_ = std::make_unique<heap_words>(words);
        memory = heap_->data.get();
        if (flavor == "created") {
            made_ = mpi.Win_create(memory, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &handle) == MPI_SUCCESS;
            return;
        }
        made_ = attached_ = mpi.Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &handle) == MPI_SUCCESS;
        if (!made_) return;
        mpi.Win_attach(handle, memory, bytes);
        MPI_Aint own = 0;
        MPI_Get_address(memory, &own);
        MPI_Allgather(&own, 1, MPI_AINT, bases_.data(), 1, MPI_AINT, MPI_COMM_WORLD);
    }
    // With strong ordering, on another window's memory, since where memory lies changes times by a tenth.
    test_window(const test_window& relaxed, std::size_t words) : memory{relaxed.memory}, mpi_{relaxed.mpi_} {
        MPI_Info strong = MPI_INFO_NULL;
        MPI_Info_create(&strong);
        MPI_Info_set(strong, "farside_strong_ordering", "true");
        made_ = mpi_.Win_create(memory, static_cast<MPI_Aint>(words * sizeof(word)), 1, strong,
                                MPI_COMM_WORLD, &handle) == MPI_SUCCESS;
        MPI_Info_free(&strong);
    }
    test_window(const test_window&) = delete;
    test_window& operator=(const test_window&) = delete;
    ~test_window() {
        if (attached_) mpi_.Win_detach(handle, memory);
        if (made_) mpi_.Win_free(&handle);
    }

    bool was_made() const { return made_; }
    MPI_Aint at(int rank, std::size_t index) const {
        return bases_[static_cast<std::size_t>(rank)] + static_cast<MPI_Aint>(index * sizeof(word));
    }

    MPI_Win handle = MPI_WIN_NULL;
    word* memory = nullptr;

private:
    const calls& mpi_;
    std::unique_ptr<heap_words> heap_;
    std::vector<MPI_Aint> bases_ = std::vector<MPI_Aint>(static_cast<std::size_t>(size_of(MPI_COMM_WORLD)));
    bool made_ = false;
    bool attached_ = false;
};

}  // namespace bench
