#pragma once

#include <mpi.h>

#include <memory>
#include <vector>

#include "engine/directory.hpp"

namespace farside::mpi {

class host_collectives final : public collectives {
public:
    explicit host_collectives(MPI_Comm comm);
    int rank() const override { return rank_; }
    int size() const override { return size_; }

private:
    void all_gather(const void* mine, void* all, std::size_t bytes_each) override;

    MPI_Comm comm_;
    int rank_ = 0;
    int size_ = 0;
};

// What Farside knows of a communicator on which windows are made. It outlives the communicator if they do.
class party {
public:
    // Collective the first time.
    static std::shared_ptr<party> of(MPI_Comm comm, host_collectives& together);
    // Whether all members of the communicator have met in Farside, and all of them know that.
    static bool all_have_met(MPI_Comm comm);
    // From now on the host's objects are left to MPI_Finalize.
    static void note_finalizing();
    // The host has ended, and a later session may start it afresh.
    static void forget_host();

    party(MPI_Comm comm, host_collectives& together);
    party(const party&) = delete;
    party& operator=(const party&) = delete;
    ~party();

    // Throws `declined` if Farside cannot serve these processes.
    const std::shared_ptr<directory>& members() const;
    MPI_Group new_host_group() const;
    // Throws unless all of `subset` are members.
    std::vector<int> translate(MPI_Group subset) const;

private:
    std::shared_ptr<directory> members_;
    declined refusal_{};
    MPI_Group host_group_ = MPI_GROUP_NULL;
};

}  // namespace farside::mpi
