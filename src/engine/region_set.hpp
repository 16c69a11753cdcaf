#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/sparse_array.hpp"
#include "engine/adapter_atomics.hpp"
#include "engine/directory.hpp"
#include "engine/mapped_memory.hpp"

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
    bool may_be_apart = false;   // If all say so, a contiguous set is allocated for each rank.
    bool is_strong = false;      // If any says so, all the regions are.
    bool wants_adapter = false;  // For its atomics. All must agree.
    std::uint32_t label = 0;     // The caller's name for the set.
    // A rank that cannot go on still takes part, so that the others hear of it.
    std::optional<error> failure;
    // If any has one of these, the set is declined.
    bool may_hold_device_memory = false;
    std::optional<error> shortage;  // Of something that the system gives, and others may not need.
};

// How the layer above synchronizes.
struct word_protocol {
    std::size_t word_count;
    procedure on_words;
};

// A region on every rank of a group, and the operations in flight to them.
class region_set {
public:
    // Collective. Either all ranks succeed, or all throw: an error, or `declined`.
    region_set(std::shared_ptr<directory> others, region_request request, const word_protocol& protocol);
    // The ranks must have completed their operations and then synchronized.
    ~region_set() = default;

    const team& members() const { return members_; }
    int rank() const { return rank_; }
    int size() const { return size_; }
    const target& operator[](int rank) const { return targets_[static_cast<std::size_t>(rank)]; }
    std::uint32_t label() const { return label_; }
    const target& own() const { return (*this)[rank_]; }
    attachments* own_attachments() { return attachments_ ? &*attachments_ : nullptr; }
    // After a detach. From then on no adapter touches that memory.
    void end_range(std::uint64_t start) { exposure_->end_range(start); }
    std::span<const neighbour> neighbours() const { return neighbours_; }
    bool has_remote_ranks() const { return neighbours_.size() < static_cast<std::size_t>(size_); }
    std::string transport_names() const;
    bool is_strong() const { return is_strong_; }
    // If so, all atomics must go through the second.
    bool wants_adapter() const { return wants_adapter_; }
    pending transfer_atomically(int rank, action what, std::uint64_t offset, const shape& form,
                                std::size_t bytes, const buffer& source, const buffer& result);
    void expose_tallies(std::span<tally> own) { exposure_->replace_tallies(own); }

    // Connects to a remote rank, the first time.
    const target& reach(int rank) {
        if ((*this)[rank].unit() == 0) [[unlikely]] {
            add_remote(rank);
        }
        return (*this)[rank];
    }
    std::uint64_t unit_of(int rank);

    // Whether some rank's memory may be reached by requests, which the ranks must then serve.
    bool uses_requests() const { return uses_requests_.get(); }

    // For a neighbour whose counters cannot be mapped. It must have an agent.
    void notify_by_request(int rank) {
        uses_requests_.set(true);
        add_requested(rank);
    }
    // Before the program is told where a rank's region is mapped. One thread at a time.
    void show(int rank);

    // After a transfer at the offset has returned something pending.
    void note_requested(int rank, std::uint64_t offset) {
        target& to = targets_[static_cast<std::size_t>(rank)];
        if (to.is_remote()) return;
        if (to.requests.load(std::memory_order_acquire) == nullptr) [[unlikely]] {
            add_requested(rank);
        }
        if (!to.is_requested(offset, 1)) to.note_requested(offset);
    }
    // Visits the targets that requests have gone to, and no others.
    template <class Visit>
    void for_each_requested(Visit visit) const {
        // Pairs with the release in list().
        const std::size_t count = requested_count_.load(std::memory_order_acquire);
        for (std::size_t index = 0; index < count; ++index) visit((*this)[requested_[index]]);
    }
    template <class Visit>
    void for_each_remote(Visit visit) const {
        for_each_requested([&](const target& each) {
            if (each.is_remote()) visit(*each.remote);
        });
    }

    // Waits until all operations are in their targets' memory. All targets work at once.
    void complete() const {
        for_each_requested([](const target& each) { each.start_completing(); });
        for_each_requested([](const target& each) { each.complete(); });
    }
    // Throws if a target has refused an operation, or is lost.
    void check() const {
        for_each_requested([](const target& each) { each.check(); });
    }

    // Sets a word of the rank. Whoever sees it there also sees the earlier operations on that rank, provided
    // that a remote region has been prepared for it.
    void signal(int rank, std::size_t word, std::uint64_t value, requester::then next);
    // Tells of a loss, with no order after those operations.
    void signal_loss(int rank, std::size_t word, std::uint64_t value);
    // Runs the procedure on the rank's words, wherever they are.
    std::uint64_t call(int rank, std::uint64_t selector);

private:
    // Agrees with all on a failure or a refusal, and throws that. Otherwise it returns what they have said.
    directory::consensus agree(const region_card& own, unsigned flags, const region_request& request);
    void allocate(region_request& request, std::uint64_t bytes);
    void allocate_contiguous(region_request& request);
    region_card expose(const region_request& request);
    unsigned flags_for(const region_request& request, const region_card& own) const;
    atomic_domain domain_of(const region_card& card, peer& owner, std::optional<stripe_table::role> as);
    void connect(region_kind kind);
    region_outline outline_of(int rank);
    distant_region distant_at(const region_outline& theirs) const;
    void add_requested(int rank);
    void add_remote(int rank);
    void list(int rank, requester& via);

    sparse_array<target> targets_;
    int size_;
    int rank_;
    relaxed<bool> uses_requests_;
    bool is_strong_ = false;
    bool wants_adapter_ = false;
    std::shared_ptr<directory> directory_;  // It has the peers, and so must outlast all that follows.
    std::atomic<std::size_t> requested_count_{0};
    sparse_array<int> requested_;
    caller_lock requested_lock_;  // Also guards the three below.
    std::vector<std::unique_ptr<network_region>> remotes_;
    std::unordered_map<int, adapter_atomics> adapters_;
    std::unordered_map<int, region_outline> outlines_;  // Those in use, unless all are alike.
    team& members_;
    std::span<const neighbour> neighbours_;
    region_outline own_outline_;
    unsigned differing_ = 0;  // As the directory has found.
    word_protocol protocol_;
    std::uint32_t label_;
    std::uint64_t turn_;
    bool is_contiguous_ = false;
    mapped_memory mapped_;
    shm::arena::block data_;
    shm::arena::block control_;
    std::optional<attachments> attachments_;
    std::optional<exposure> exposure_;
    directory::listing listing_;
};

}  // namespace farside
