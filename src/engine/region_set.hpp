#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/group.hpp"
#include "engine/target.hpp"

namespace farside {

enum class region_kind : std::uint8_t {
    given,       // The caller's own memory.
    allocated,   // By Farside, for each rank.
    contiguous,  // By Farside, in one block in rank order.
    dynamic,     // Whatever is attached later.
};

// One rank's part in making a region_set.
struct region_request {
    region_kind kind = region_kind::given;
    void* base = nullptr;
    std::uint64_t size = 0;
    std::uint64_t unit = 1;
    std::size_t alignment = cache_line;
    bool may_be_apart = false;  // If all say so, a contiguous set is allocated for each rank.
    // A rank that cannot go on still takes part, so that the others hear of it.
    std::optional<error> failure;
    obstacle objection = obstacle::none;
};

// A region on every rank of a group, and the operations in flight to them.
class region_set {
public:
    // Collective. Either all ranks succeed, or all throw: an error, or `declined`.
    region_set(std::shared_ptr<group> members, collectives& together, region_request request,
               std::size_t word_count);
    // The ranks must have completed their operations and then synchronized.
    ~region_set() = default;

    const group& members() const { return *members_; }
    int rank() const { return rank_; }
    int size() const { return size_; }
    const target& operator[](int rank) const { return targets_[static_cast<std::size_t>(rank)]; }
    const target& own() const { return (*this)[rank_]; }
    attachments* own_attachments() { return attachments_ ? &*attachments_ : nullptr; }

    // Whether some rank's memory may be reached by requests, which the ranks must then serve.
    bool uses_requests() const { return uses_requests_; }

    // After a transfer at the offset has returned something pending.
    void note_requested(int rank, std::uint64_t offset) {
        if (requests_to(rank) == nullptr) [[unlikely]] {
            add_requested(rank);
        }
        target& to = targets_[static_cast<std::size_t>(rank)];
        if (!to.is_requested(offset, 1)) to.note_requested(offset);
    }
    requester* requests_to(int rank) const { return (*this)[rank].requests.load(std::memory_order_acquire); }
    // Visits the ranks that requests have gone to, and no others.
    template <class Visit>
    void for_each_requested(Visit visit) const {
        // Pairs with the release in add_requested().
        const std::size_t count = requested_count_.load(std::memory_order_acquire);
        for (std::size_t index = 0; index < count; ++index) visit(requested_[index]);
    }
    template <class Visit>
    void for_each_requester(Visit visit) const {
        for_each_requested([&](int rank) { visit((*this)[rank].owner->requests()); });
    }

    // Sets a word of the rank. Whoever sees it there also sees the earlier operations on that rank.
    void signal(int rank, std::size_t word, std::uint64_t value) const;

private:
    struct card;

    card prepare(collectives& together, region_request& request, std::size_t word_count);
    void allocate_contiguous(collectives& together, region_request& request);
    void expose(const region_request& request, std::size_t word_count, card& own);
    void connect(const std::vector<card>& cards, region_kind kind);
    void add_requested(int rank);

    std::unique_ptr<target[]> targets_;
    int size_;
    int rank_;
    bool uses_requests_ = false;
    std::atomic<std::size_t> requested_count_{0};
    std::unique_ptr<int[]> requested_;
    caller_lock requested_lock_;
    std::shared_ptr<group> members_;
    shm::arena::block data_;
    shm::arena::block control_;
    std::optional<attachments> attachments_;
    std::optional<exposure> exposure_;
};

// Makes a collective step fail on every rank if it has failed on one. `own` is this rank's failure.
[[noreturn]] void fail_together(const std::optional<error>& own, errc others, int failed_rank);

}  // namespace farside
