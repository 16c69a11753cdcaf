#pragma once

#include "native/membership.hpp"
#include "native/region_header.hpp"

namespace farside::native {

// The owner's side of a region.
class registration {
public:
    // It allocates the memory unless `base` is given.
    registration(std::shared_ptr<membership> group, std::optional<std::byte*> base, std::size_t size,
                 const region_options& options);
    registration(const registration&) = delete;
    registration& operator=(const registration&) = delete;
    ~registration();

    membership& group() const { return *group_; }
    const region_key& key() const { return key_; }
    std::span<std::byte> bytes() const { return bytes_; }
    // Throws unless there is such a counter.
    tally& tally_at(counter which) const;

    // What neighbours may go on using after the region has been destroyed.
    struct remains {
        region_header* header = nullptr;
        shm::arena::block data;
        shm::arena::block pins;
        shm::arena::block tallies;
    };

private:
    void await_pins() const;

    std::shared_ptr<membership> group_;
    std::span<std::byte> bytes_;
    std::span<tally> tallies_;
    std::atomic<std::uint64_t>* pins_ = nullptr;
    remains shared_;
    std::optional<revocable_exposure> exposure_;
    region_key key_;
};

[[noreturn]] void fail_counter(counter which, std::size_t count);

}  // namespace farside::native
