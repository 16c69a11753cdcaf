#pragma once

#include <gmock/gmock.h>

#include <farside/farside.hpp>
#include <vector>

using namespace std::chrono_literals;
using word = std::uint64_t;

farside::group& world();
// A further meeting of all ranks, with a port of its own.
farside::rendezvous next_meeting();
inline int own_rank() { return to_int(world().own_rank()); }
inline int world_size() { return world().size(); }
inline farside::rank next_rank() { return farside::rank{(own_rank() + 1) % world_size()}; }
inline farside::rank previous_rank() { return farside::rank{(own_rank() + world_size() - 1) % world_size()}; }
inline bool is_remote(farside::rank member) { return world().query(member).transport != "shm"; }
inline farside::byte_offset at_word(std::size_t index) { return farside::byte_offset{index * sizeof(word)}; }
// Fewer where ranks share cores, or a sanitizer slows them.
std::size_t scaled(std::size_t rounds);

// A zeroed region on every rank, and handles of all.
struct regions {
    regions(farside::memory_kind kind, std::size_t bytes, const farside::region_options& options = {});
    regions(const regions&) = delete;
    regions& operator=(const regions&) = delete;
    ~regions() { world().barrier(); }

    farside::remote_region& of(farside::rank member) { return all[static_cast<std::size_t>(member)]; }
    farside::remote_region& next() { return of(next_rank()); }
    std::span<word> words() const { return own.as<word>(); }

    std::vector<std::byte> heap;
    farside::region own;
    std::vector<farside::region_key> keys;
    std::vector<farside::remote_region> all;
};

inline auto Fails(farside::errc code, const std::string& words = "") {
    return testing::Throws<farside::error>(
        testing::AllOf(testing::Property(&farside::error::code, code),
                       testing::Property(&farside::error::what, testing::HasSubstr(words))));
}

class EveryMemory : public testing::TestWithParam<farside::memory_kind> {};
