#pragma once

#include "engine/adapter_atomics.hpp"
#include "native/membership.hpp"
#include "native/region_header.hpp"
#include "native/transfer.hpp"

namespace farside::native {

// An origin's side of a region. Any thread may use it.
class opened_region {
public:
    opened_region(std::shared_ptr<membership> group, const region_key& key);
    opened_region(const opened_region&) = delete;
    opened_region& operator=(const opened_region&) = delete;
    ~opened_region() = default;

    const std::shared_ptr<membership>& group() const { return group_; }
    channel& way() const { return way_; }
    const key_fields& fields() const { return fields_; }
    bool is_mapped() const { return target_.requests.load(std::memory_order_relaxed) == nullptr; }

    // Such an operation is done within its call.
    bool needs_adapter(action what) const { return what.is_atomic() && adapter_; }
    // Where an immediate goes. If this process has done the put, the region's end must no longer refuse it.
    region_name addressee() const { return is_mapped() ? way_.mailbox() : fields_.name(); }
    action put() const { return fields_.order == ordering::strong ? strong_put_action : put_action; }

    // Both do the whole of a contiguous operation if it is small and right, and otherwise nothing. The first
    // takes no request.
    [[gnu::always_inline]] bool try_directly(action what, std::uint64_t offset, std::size_t bytes,
                                             const std::byte* source, std::byte* result) const {
        if (!fits(offset, bytes, direct_size_) || bytes - 1 >= least_bulk_to_mapped - 1 ||
            !on_short_paths_.allow(what.code) || !is_alive()) {
            return false;
        }
        stripe_holder holder;
        perform(holder, target_.memory, what, fields_.start + offset, bytes, source, result);
        if (what.fetches()) check_was_alive();
        return true;
    }
    [[gnu::always_inline]] bool try_by_request(action what, std::uint64_t offset, std::size_t bytes,
                                               const std::byte* source, std::byte* result,
                                               pending& left) const {
        if (!fits(offset, bytes, fields_.size) || bytes - 1 >= least_bulk_to_private - 1 ||
            !on_short_paths_.allow(what.code) || !target_.is_requested(fields_.start + offset, bytes) ||
            (hold_ && !is_alive())) {
            return false;
        }
        requester& via = *target_.requests.load(std::memory_order_relaxed);
        offset += fields_.start;
        left = {&via, bytes <= tiny_copy_limit
                          ? via.issue_tiny(what, fields_.id, offset, bytes, source, result)
                          : via.issue(what, fields_.id, offset, bytes, source, result)};
        group_->note_staged();
        return true;
    }

    // These throw what is wrong, without doing anything.
    void check(const transfer& asked) const;
    void check(counter which) const;
    void check_is_alive() const {
        if (hold_ && !is_alive()) fail_stale();
    }

    // These take what has been checked.
    pending start(const transfer& asked);
    void prepare_to_notify(counter which) const { target_.prepare_to_notify(mapped(which)); }
    pending notify(counter which) const {
        return target_.notify(fields_.start + static_cast<std::uint64_t>(which), mapped(which));
    }
    void prepare_to_announce() const { target_.prepare_to_notify(nullptr); }
    pending announce(const packed_event& packed) const;

private:
    struct unholder {
        void operator()(region_header* held) const {
            show_order_to_sanitizer();
            held->holders.fetch_sub(1);
        }
    };

    bool is_alive() const { return hold_->start.load(std::memory_order_relaxed) == fields_.start; }
    // After a read with no pin, which the region's end may have overtaken. Pairs with the store in
    // ~registration().
    void check_was_alive() const {
        fence(std::memory_order_acquire);
        check_is_alive();
    }
    tally* mapped(counter which) const {
        return tallies_ != nullptr ? tallies_ + static_cast<std::size_t>(which) : nullptr;
    }
    void map(peer& owner);
    pending hand_over(const transfer& asked);

    std::uint64_t direct_size_ = 0;  // Zero unless it is a neighbour's allocated region.
    permissions on_short_paths_;
    std::vector<std::shared_ptr<std::byte>> mapped_;
    std::unique_ptr<region_header, unholder> hold_;  // A neighbour's.
    std::shared_ptr<membership> group_;
    key_fields fields_;
    channel& way_;
    permissions allowed_;
    tally* tallies_ = nullptr;
    std::atomic<std::uint64_t>* pin_ = nullptr;
    target target_;
    std::optional<network_region> remote_;
    std::optional<adapter_atomics> adapter_;
};

// The event that follows a put.
packed_event immediate_for(const membership& group, immediate value, std::size_t bytes);
// Throws if it is too large.
void check_message(const_bytes message);

}  // namespace farside::native
