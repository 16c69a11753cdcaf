#include "native/opened_region.hpp"

#include "native/registration.hpp"

namespace farside::native {
namespace {

// A piece as the engine takes it: a start, and a shape that may need a layout to point to.
class shaped {
public:
    explicit shaped(const piece& rows) : pattern_{rows.count > 1 ? rows.block : 0} {
        form = rows.count > 1 ? shape::of(pattern_, rows.count, rows.stride) : shape::contiguous(rows.block);
    }
    shaped(const shaped&) = delete;
    shaped& operator=(const shaped&) = delete;
    ~shaped() = default;

    shape form;

private:
    layout pattern_;
};

}  // namespace

opened_region::opened_region(std::shared_ptr<membership> group, const region_key& key)
    : group_{std::move(group)},
      fields_{unseal(key, group_->secret())},
      way_{group_->channel_to(fields_.owner)} {
    target_.key = fields_.id;
    target_.size = fields_.start + fields_.size;
    allowed_ = permissions_for(fields_.access);  // Only to fail early: the owner's record decides.
    const distant_region distant{
        fields_.id,      {fields_.start, fields_.size}, allowed_,
        fields_.atomics, group_->members().rank(),      fields_.order == ordering::strong};
    if (way_.neighbour() != nullptr) {
        map(*way_.neighbour());
    } else {
        target_.requests.store(&way_.home(), std::memory_order_relaxed);
        target_.remote = &remote_.emplace(*way_.remote(), way_.home(), distant, target_.requested);
    }
    on_short_paths_ = fields_.atomics.is_limited() ? allowed_.without_atomics() : allowed_;
    if (!fields_.atomics.uses_locks()) {
        adapter_.emplace(group_->members().remote(way_.rank()), distant, target_);
    }
}

void opened_region::map(peer& owner) {
    const auto keep_mapped = [&](shm::place at) {
        return mapped_.emplace_back(owner.memory().hold(at)).get();
    };
    auto* header = reinterpret_cast<region_header*>(keep_mapped(fields_.header));
    header->holders.fetch_add(1);
    hold_.reset(header);
    if (header->start.load() != fields_.start) fail_stale();

    const bool is_allocated = header->data != shm::place::nowhere;
    const std::uint64_t first = is_allocated ? address_of(keep_mapped(header->data)) : header->address;
    allowed_ = header->allowed;
    tallies_ = reinterpret_cast<tally*>(keep_mapped(header->tallies));
    target_.words = reinterpret_cast<std::atomic<std::uint64_t>*>(keep_mapped(header->pins));
    pin_ = target_.words + group_->members().index_among_neighbours();
    target_.owner = &owner;
    target_.is_self = way_.rank() == group_->members().rank();
    target_.memory = {first - fields_.start, owner.domain(header->address - fields_.start), is_allocated};
    direct_size_ = is_allocated ? fields_.size : 0;
    if (is_allocated || target_.is_self) {
        target_.mapped_size = target_.size;
    } else {
        target_.requests.store(&way_.home(), std::memory_order_relaxed);
        target_.note_requested(0);
    }
}

void opened_region::check(const transfer& asked) const {
    if (!allowed_.allow(asked.what.code)) [[unlikely]] {
        const char* flag = asked.what.is_atomic() ? "atomic" : asked.what.writes() ? "write" : "read";
        fail(errc::access, "the region of rank {} does not allow that. Make it with access_flags::{}.",
             way_.rank(), flag);
    }
    if (!fits(asked.there.start, asked.reach, fields_.size)) [[unlikely]] {
        fail(errc::range,
             "{} bytes at byte offset {} lie outside the region's {}. Check the offset and the size.",
             asked.reach, asked.there.start, fields_.size);
    }
    if (asked.what.is_atomic() && fields_.atomics.is_limited()) {
        check_fits_adapter(asked.what, cursor{asked.there}, asked.there.bytes());
    }
    check_is_alive();
}

void opened_region::check(counter which) const {
    if (static_cast<std::uint32_t>(which) >= fields_.counters) fail_counter(which, fields_.counters);
    check_is_alive();
}

pending opened_region::hand_over(const transfer& asked) {
    const std::uint64_t offset = fields_.start + asked.there.start;
    const std::size_t bytes = asked.there.bytes();
    if (needs_adapter(asked.what) || remote_) {
        cursor there{piece{offset, asked.there.block, asked.there.count, asked.there.stride}};
        cursor source{asked.source};
        cursor result{asked.result};
        if (asked.source_is_temporary) source.mark_temporary();
        if (!needs_adapter(asked.what)) {
            return remote_->transfer(asked.what, there, bytes, {offset, asked.reach}, source, result);
        }
        if (!adapter_->apply(asked.what, there, bytes, source, result)) fail_stale();
        return {};
    }
    if (asked.there.count == 1 && asked.source.count == 1) {
        return target_.transfer(asked.what, offset, bytes, pointer_to(asked.source.start),
                                pointer_to(asked.result.start));
    }
    const shaped there{asked.there};
    const shaped here{asked.source};  // The result has the same form.
    return target_.transfer(asked.what, offset, there.form, bytes, {asked.source.start, here.form},
                            {asked.result.start, here.form});
}

pending opened_region::start(const transfer& asked) {
    if (asked.reach == 0) return {};
    const auto unpin = [](std::atomic<std::uint64_t>* pin) { pin->fetch_sub(1); };
    std::unique_ptr<std::atomic<std::uint64_t>, decltype(unpin)> pinned;
    if (pin_ != nullptr && (target_.is_self || asked.there.bytes() >= least_bulk_to_private)) {
        pin_->fetch_add(1);
        pinned.reset(pin_);
        if (hold_->start.load() != fields_.start) fail_stale();
    }
    const pending left = hand_over(asked);
    if (left.via == nullptr && !pinned && asked.what.fetches()) check_was_alive();
    if (remote_ && left.via != nullptr && left.via != &remote_->home()) way_.note_stripes(left.ticket);
    if (left.via != nullptr) group_->note_staged();
    return left;
}

pending opened_region::announce(const packed_event& packed) const {
    requester& via = remote_ ? target_.link_behind_operations() : way_.home();
    return {&via, via.announce(event_action, addressee().id, addressee().start, packed.bytes())};
}

packed_event immediate_for(const membership& group, immediate value, std::size_t bytes) {
    return packed_event::immediate(group.members().rank(), static_cast<std::uint32_t>(value), bytes);
}

void check_message(const_bytes message) {
    if (message.size() > max_message_bytes) {
        fail(errc::size, "the message has {} bytes, and may have {}. Put more than that with an immediate.",
             message.size(), max_message_bytes);
    }
    if (message.data() == nullptr && !message.empty()) {
        fail(errc::buffer, "the message of {} bytes is null. Pass its address.", message.size());
    }
}

}  // namespace farside::native
