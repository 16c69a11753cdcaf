#pragma once

#include <farside/group.hpp>

#include "base/descriptor.hpp"
#include "engine/team.hpp"

namespace farside::native {

// The connections through which a group forms at a rendezvous: one from each rank to rank 0.
//
//     rank 0:  challenge
//     other:   its own challenge, rank and size, and a proof of all that
//     rank 0:  a verdict, and a proof of it and of all before
//
// A proof is a MAC under the secret. Rank 0 acts on nothing until it has checked one, and waits for no
// stranger.
class star final : public collectives {
public:
    // Returns once all ranks are connected.
    explicit star(const rendezvous& meeting);

    int rank() const override { return to_int(meeting_.own); }
    int size() const override { return meeting_.size; }

private:
    void all_gather(const void* mine, void* all, std::size_t bytes_each) override;

    const rendezvous& meeting_;
    std::vector<descriptor> sockets_;  // By rank.
};

}  // namespace farside::native
