#include "agent/action.hpp"

namespace farside {

namespace {

// Calls apply() with the addresses of each part of `there`, holding the stripe that the part needs.
template <class Apply>
[[gnu::always_inline]] inline void for_each_part(stripe_holder& holder, const local_region& region,
                                                 action what, const piece& there, Apply apply) {
    const auto apply_at = [&](const piece& part) {
        apply(piece{region.base + part.start, part.block, part.count, part.stride});
    };
    if (what.code == opcode::get) order_get();
    if (what.code == opcode::strong_put) {
        const std::uint64_t last_row = there.row(there.count - 1);
        if (there.count > 1) apply_at({there.start, there.block, there.count - 1, there.stride});
        if (there.block > 1) apply_at({last_row, there.block - 1});
        order_last_byte();
        return apply_at({last_row + there.block - 1, 1});
    }
    if (!what.is_atomic()) return apply_at(there);
    for_each_granule(there, what.item.size(), [&](const piece& part) {
        holder.hold(region.domain, part.start);
        apply_at(part);
    });
}

}  // namespace

void perform(stripe_holder& holder, const local_region& region, action what, const piece& there,
             cursor& source, cursor& result) {
    const kernel copy = kernels.find(reduction::replace, what.item);
    const kernel update = kernels.find(what.op, what.item);
    for_each_part(holder, region, what, there, [&](const piece& part) {
        if (what.fetches()) {
            result.match(part,
                         [&](const piece& from, const piece& to) { combine(copy, to, from, what.item); });
        }
        if (what.writes()) {
            source.match(part,
                         [&](const piece& to, const piece& from) { combine(update, to, from, what.item); });
        }
    });
}

void perform(stripe_holder& holder, const local_region& region, action what, const piece& there,
             const std::byte* source, std::byte* result) {
    std::size_t done = 0;
    for_each_part(holder, region, what, there, [&](const piece& part) {
        if (what.fetches()) {
            combine(kernels.find(reduction::replace, what.item), part.packed_at(address_of(result) + done),
                    part, what.item);
        }
        if (what.writes()) {
            combine(kernels.find(what.op, what.item), part, part.packed_at(address_of(source) + done),
                    what.item);
        }
        done += part.bytes();
    });
}

}  // namespace farside
