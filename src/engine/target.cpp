#include "engine/target.hpp"

#include "base/error.hpp"

namespace farside {

[[gnu::always_inline]] inline target::route target::find_route(std::uint64_t start, std::uint64_t span,
                                                               local_region& mapping) const {
    if (attached == nullptr) {
        if (!fits(start, span, size)) return route::outside;
        return mapped_size > 0 ? route::mapped : route::requests;
    }
    const attachment range = attached->nearest(owner->memory(), start);
    if (!range.holds(start, span)) return route::outside;
    if (is_self) return route::mapped;
    const std::byte* first = range.mapping_in(owner->memory());
    if (first == nullptr) {
        return range.size == attachment_list::unknown.size ? route::only_requests : route::requests;
    }
    mapping.base = address_of(first) - range.start;
    return route::mapped;
}

[[gnu::always_inline]] inline bool target::is_bulk(action what, std::size_t bytes, route way) const {
    return bytes >= (way == route::mapped ? least_bulk_to_mapped : least_bulk_to_private) && !is_self &&
           !what.item.has_hole() &&
           (way == route::mapped || (way == route::requests && !needs_homes(what))) &&
           owner->line().declared().has_put_and_get;
}

bool target::has_mapped(std::uint64_t offset) const {
    local_region unused;
    return !is_remote() && find_route(offset, 1, unused) == route::mapped;
}

void target::note_requested(std::uint64_t offset) {
    if (attached == nullptr) return requested.size.store(size, std::memory_order_release);
    if (callers_are_concurrent.get()) return;
    // The version is read first, so a change in between only makes the range count as stale.
    requested_version = attached->version.load(std::memory_order_acquire) & ~std::uint64_t{1};
    const attachment range = attached->nearest(owner->memory(), offset);
    requested.start = range.start;
    requested.size.store(range.mapping_in(owner->memory()) == nullptr ? range.size : 0,
                         std::memory_order_relaxed);
}

void target::fail_range(std::uint64_t start, std::uint64_t span) const {
    if (is_dynamic) fail_unattached(start, span);
    fail(errc::range,
         "{} bytes at byte offset {} lie outside the target's {}. Check the displacement and count.", span,
         static_cast<std::int64_t>(start), size);
}

[[gnu::noinline]] pending target::transfer_remotely(action what, cursor there, std::size_t bytes,
                                                    offset_range hull, cursor source, cursor result) const {
    if (!fits(hull.start, hull.size, size)) fail_range(hull.start, hull.size);
    return remote->transfer(what, there, bytes, hull, source, result);
}

pending target::transfer(action what, std::uint64_t offset, std::size_t bytes, const std::byte* source,
                         std::byte* result) const {
    if (is_remote()) {
        return transfer_remotely(what, {offset, bytes}, bytes, {offset, bytes},
                                 {address_of(source), what.source_bytes(bytes)}, {address_of(result), bytes});
    }
    local_region mapping = memory;
    const route way = find_route(offset, bytes, mapping);
    if (way == route::outside) [[unlikely]] {
        const shape whole = shape::contiguous(bytes);
        return transfer(what, offset, whole, bytes,
                        {address_of(source), shape::contiguous(what.source_bytes(bytes))},
                        {address_of(result), whole});
    }

    if (is_bulk(what, bytes, way)) [[unlikely]] {
        const bulk_transfer bulk{what, key, offset, bytes, address_of(source), address_of(result)};
        const std::size_t done =
            (way == route::mapped ? bulk_to_mapped : bulk_to_private)(*owner, mapping, bulk);
        return done == bytes ? pending{}
                             : transfer(what, offset + done, bytes - done, source + done, nullptr);
    }
    if (way != route::mapped) {
        requester& via = owner->requests();
        return {&via, via.issue(what, key, offset, bytes, source, result)};
    }
    if (is_self && needs_homes(what)) [[unlikely]] {
        exposure::find(key)->perform_at_homes(what, {offset, bytes}, source, result);
        return {};
    }
    stripe_holder holder;
    perform(holder, mapping, what, offset, bytes, source, result);
    return {};
}

pending target::transfer(action what, std::uint64_t offset, const shape& form, std::size_t bytes,
                         const buffer& source, const buffer& result) const {
    std::int64_t first = 0;
    if (__builtin_add_overflow(static_cast<std::int64_t>(offset), form.extent.low, &first)) {
        fail_range(offset, form.extent.span());
    }
    const auto start = static_cast<std::uint64_t>(first);
    const bool is_packed_here = source.form.pattern == nullptr && result.form.pattern == nullptr;
    const bool is_contiguous = is_packed_here && form.pattern == nullptr;
    if (is_remote() && !(is_contiguous && fits(start, form.extent.span(), size))) {
        return transfer_remotely(what, {offset, form}, bytes, {start, form.extent.span()},
                                 {source.address, source.form}, {result.address, result.form});
    }
    local_region mapping = memory;
    const route way = is_remote() ? route::requests : find_route(start, form.extent.span(), mapping);
    cursor there{offset, form};

    if (way == route::outside) {
        // A datatype may gather from several attachments, with gaps between them.
        if (attached == nullptr) fail_range(start, form.extent.span());
        cursor{there}.walk(bytes, [&](const piece& part) {
            if (!attached->covers(owner->memory(), part)) fail_range(part.start, part.bytes());
        });
        if (what.code == opcode::compare_swap) fail_range(start, bytes);
    } else if (is_contiguous) {
        return transfer(what, start, bytes, pointer_to(source.first()), pointer_to(result.first()));
    }

    if (is_packed_here && way != route::outside && form.pattern->piece_count() == 1 &&
        is_bulk(what, form.pattern->piece_at(0).block, way)) {
        return transfer_rows(what, there, bytes, source.first(), result.first());
    }
    const bool is_at_homes = is_self && needs_homes(what);
    if (is_packed_here && way == route::mapped && !is_at_homes) {
        stripe_holder holder;
        perform(holder, mapping, what, there, bytes, pointer_to(source.first()), pointer_to(result.first()));
        return {};
    }
    cursor source_bytes{source.address, source.form};
    cursor result_bytes{result.address, result.form};
    if (is_at_homes) [[unlikely]] {
        there.walk(bytes, [&](const piece& part) {
            exposure::find(key)->perform_at_homes(what, part, source_bytes, result_bytes);
        });
        return {};
    }
    if (way == route::mapped || is_self) {
        stripe_holder holder;
        perform(holder, mapping, what, there, bytes, source_bytes, result_bytes);
        return {};
    }
    requester& via = owner->requests();
    const requester::ticket ticket = via.issue(what, key, there, bytes, source_bytes, result_bytes);
    // Some of those attachments may be mapped, and a later operation on them must not overtake this one.
    if (way == route::outside) via.wait(ticket, carrier::milestone::answered);
    return {&via, ticket};
}

// Rows that are long enough for the routes of large transfers. All that is left pending is on one link.
pending target::transfer_rows(action what, cursor there, std::size_t bytes, std::uint64_t source,
                              std::uint64_t result) const {
    pending left;
    std::size_t done = 0;
    there.walk(bytes, [&](const piece& rows) {
        for (std::size_t row = 0; row < rows.count; ++row, done += rows.block) {
            const pending part = transfer(what.for_part(done + rows.block == bytes), rows.row(row),
                                          rows.block, pointer_to(source + done), pointer_to(result + done));
            if (part.via != nullptr) left = part;
        }
    });
    return left;
}

void target::check_range(std::uint64_t offset, const shape& form) const {
    const std::uint64_t start = offset + static_cast<std::uint64_t>(form.extent.low);
    if (!fits(start, form.extent.span(), size)) fail_range(start, form.extent.span());
}

requester& target::link_behind_operations() const {
    if (!is_remote()) return owner->requests();
    remote->introduce();
    remote->prepare_to_signal();
    return remote->home();
}

}  // namespace farside
